package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// ErrCut reports a stream that ended without the event that ends an answer.
var ErrCut = fmt.Errorf("%w: the stream ended before the model did", llm.ErrIncomplete)

// Unsupported returns the error for something in a request that the service is
// known not to take. The text must name it.
func Unsupported(format string, args ...any) error {
	return &llm.Error{Kind: llm.KindUnsupportedInput, Message: fmt.Sprintf(format, args...)}
}

// statusError reads the error from a response that is not a success.
func (s *Service) statusError(resp *http.Response) *llm.Error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status alone will do
	e := s.readError(body)
	if target, err := resp.Location(); err == nil {
		e.Message = s.tidy("refused a redirect to " + target.Scheme + "://" + target.Host + target.Path)
	}
	e.Message = cmp.Or(e.Message, http.StatusText(resp.StatusCode))
	e.Status, e.RetryAfter = resp.StatusCode, cmp.Or(headerWait(resp.Header), e.RetryAfter)
	e.Kind = llm.KindOf(e)
	return e
}

// EventError returns the error that an event of a stream reports.
func (s *Service) EventError(event []byte) error {
	e := s.readError(event)
	e.Kind = llm.KindOf(e)
	return e
}

// readError reads an error in any shape that services use, text included.
func (s *Service) readError(body []byte) *llm.Error {
	if !valid(body) {
		return &llm.Error{Message: s.tidy(string(body)), RetryAfter: spokenWait(string(body))}
	}
	for first := range codec.Elements(body) { // Gemini sends a list of one
		body = first
		break
	}
	if inner := codec.Get(body, "error"); codec.IsObject(inner) {
		body = inner
	}
	message := cmp.Or(Text(body, "message"), Text(body, "error"), Text(body, "detail"), string(body))
	if cause := Text(body, "metadata", "raw"); cause != "" { // OpenRouter's upstream
		message += ": " + cause
	}
	code := codec.Get(body, "code")
	if codec.IsNull(code) {
		code = codec.Get(body, "type")
	}
	if codec.IsNull(code) {
		code = nil
	}
	return &llm.Error{
		Code: s.tidy(strings.Trim(string(code), `"`)), Message: s.tidy(message),
		RetryAfter: cmp.Or(detailWait(body), spokenWait(message)),
	}
}

// A Refusal is the message and code, in lower case, with which a service has
// turned a request down.
type Refusal string

// Says reports whether the refusal holds any of words.
func (r Refusal) Says(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(string(r), word) })
}

// ForbidsForcedTool reports whether the model cannot be made to call a tool.
func (r Refusal) ForbidsForcedTool() bool {
	return r.Says("tool_choice") && r.Says("not support", "unsupported", "incompatible", "forces tool use")
}

// refusalIn returns the refusal in err, or "" if err is of another sort. Local
// servers refuse with a 500 too.
func refusalIn(err error) Refusal {
	e, ok := errors.AsType[*llm.Error](err)
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError}
	final := []llm.ErrorKind{llm.KindTooLong, llm.KindQuota, llm.KindRateLimit, llm.KindAuthentication, llm.KindFiltered}
	if !ok || !slices.Contains(statuses, e.Status) || slices.Contains(final, e.Kind) {
		return ""
	}
	return Refusal(strings.ToLower(e.Message + " " + e.Code))
}

// explain adds to a service's error the name of the setting that it is about,
// since the service knows that setting by another.
func explain(err error, req *llm.Request) {
	e, ok := errors.AsType[*llm.Error](err)
	if !ok {
		return
	}
	switch refusal := refusalIn(err); {
	case len(req.OutputSchema) > 0 && refusal.Says("response_format", "json_schema", "text.format", "output_config.format", "output format", "mime type", "json mode"):
		e.Kind, e.Message = llm.KindUnsupportedInput, "the model does not take this OutputSchema: "+e.Message
	case req.Effort != "" && refusal.Says("effort", "thinking", "budget"):
		e.Kind, e.Message = llm.KindUnsupportedInput, fmt.Sprintf("the model does not take the Effort %q: %s", req.Effort, e.Message)
	case e.Kind == llm.KindUnknownModel:
		e.Message += "; name a model that the service has in Options.Model, or with a program's --model flag"
	}
}
