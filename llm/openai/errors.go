package openai

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// statusError reads the error from a response that is not a success.
func (p *Provider) statusError(resp *http.Response) *llm.Error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status alone will do
	e := &llm.Error{Message: p.tidy(string(body))}
	if codec.Valid(body, codec.DefaultMaxDepth) == nil {
		e = p.serviceError(body)
	}
	if target, err := resp.Location(); err == nil {
		e.Message = p.tidy("refused a redirect to " + target.Scheme + "://" + target.Host + target.Path)
	}
	e.Message = cmp.Or(e.Message, http.StatusText(resp.StatusCode))
	e.Status, e.RetryAfter = resp.StatusCode, retryAfter(resp.Header)
	return e
}

// serviceError reads an error from valid JSON, in any shape that services use.
func (p *Provider) serviceError(body []byte) *llm.Error {
	for first := range codec.Elements(body) { // Gemini sends a list of one
		body = first
		break
	}
	if inner := codec.Get(body, "error"); codec.IsObject(inner) {
		body = inner
	}
	message := cmp.Or(text(body, "message"), text(body, "error"), text(body, "detail"), string(body))
	if cause := text(body, "metadata", "raw"); cause != "" { // OpenRouter's upstream
		message += ": " + cause
	}
	code := codec.Get(body, "code")
	if codec.IsNull(code) {
		code = codec.Get(body, "type")
	}
	if codec.IsNull(code) {
		code = nil
	}
	return &llm.Error{Code: p.tidy(strings.Trim(string(code), `"`)), Message: p.tidy(message)}
}

// tidy makes a service's words fit for an error: one short line without secrets.
func (p *Provider) tidy(s string) string {
	s = strings.Join(strings.FieldsFunc(p.redact(s), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(s) > 1000 {
		s = s[:1000] + "…"
	}
	return strings.ToValidUTF8(s, "")
}

// redact removes the key, and all else that may be one, since services quote
// what they were sent.
func (p *Provider) redact(s string) string {
	password, _ := p.base.User.Password()
	secrets := []string{p.opts.APIKey, password}
	for _, values := range p.base.Query() {
		secrets = append(secrets, values...)
	}
	for _, values := range p.opts.Header {
		for _, v := range values {
			secrets = append(secrets, v[strings.LastIndexByte(v, ' ')+1:])
		}
	}
	// Placeholder keys such as "x" are no secret, and would mangle the text.
	for _, secret := range slices.DeleteFunc(secrets, func(s string) bool { return len(s) < 6 }) {
		s = strings.ReplaceAll(s, secret, "[redacted]")
	}
	return s
}

func (p *Provider) redactError(err error) error {
	if clean := p.redact(err.Error()); clean != err.Error() {
		return &redactedError{clean, err}
	}
	return err
}

type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }
