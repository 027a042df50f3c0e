package agui

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// input is what the handler reads of AG-UI's RunAgentInput.
type input struct {
	ThreadID       string            `json:"threadId"`
	RunID          string            `json:"runId"`
	Messages       list[sentMessage] `json:"messages"`
	Resume         list[resume]      `json:"resume"`
	ForwardedProps json.RawMessage   `json:"forwardedProps"`
}

type sentMessage struct {
	ID      string          `json:"id"`
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

type sentPart struct {
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Source   source          `json:"source"`
	Metadata json.RawMessage `json:"metadata"` // any value
}

// maxEntries bounds each list of a request, whose entries take far more memory
// than their bytes.
const maxEntries = 100_000

var errTooMany = &mcp.LimitError{Limit: "messages, parts or answers in a request", Max: maxEntries}

// A list is a slice that is counted before it is decoded.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	n := 0
	for range codec.Elements(data) {
		if n++; n > maxEntries {
			return errTooMany
		}
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// read returns a request's input, or the status to refuse it with.
func (h *handler) read(w http.ResponseWriter, r *http.Request) (in *input, status int, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, http.StatusUnsupportedMediaType, errors.New("the request's Content-Type is not application/json")
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(h.opts.Transfer)) // a wrapped writer may have none
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.opts.BodyBytes))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is larger than %d bytes", tooLarge.Limit)
	} else if err != nil {
		return nil, http.StatusRequestTimeout, errors.New("the request's body did not arrive")
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end the request's context
	if in, err = parseInput(body); errors.Is(err, errTooMany) {
		return nil, http.StatusRequestEntityTooLarge, errTooMany
	}
	return in, http.StatusBadRequest, err
}

func parseInput(body []byte) (*input, error) {
	in := new(input)
	if err := json.Unmarshal(body, in); err != nil {
		return nil, fmt.Errorf("the request is not a RunAgentInput: %w", err)
	}
	if in.ThreadID == "" || in.RunID == "" {
		return nil, errors.New("the request needs a threadId and a runId")
	}
	return in, nil
}

// retry reports whether the client asks for a failed or stopped turn to go on.
func (in *input) retry() bool {
	return string(codec.Get(in.ForwardedProps, "retry")) == "true"
}

// newMessage returns the user's messages at the end of the input that the thread
// lacks, as one, under the id of the last. Without any, the message has no parts.
func (in *input) newMessage(stored map[string]bool) (id string, m llm.Message, err error) {
	// A front end may put notes of its own after the user's message.
	history := slices.DeleteFunc(slices.Clone(in.Messages), func(m sentMessage) bool {
		return m.Role == "system" || m.Role == "developer" || m.Role == "activity"
	})
	first := len(history)
	for first > 0 && history[first-1].Role == "user" && !stored[history[first-1].ID] {
		first--
	}
	for _, sent := range history[first:] {
		read, err := readContent(sent.Content)
		if len(m.Parts)+len(read) > maxEntries {
			err = errTooMany
		}
		if err != nil {
			return "", llm.Message{}, refuse(codeInvalidInput, err.Error())
		}
		id, m.Role, m.Parts = sent.ID, llm.RoleUser, append(m.Parts, read...)
	}
	if first < len(history) && len(m.Parts) == 0 {
		err = refuse(codeInvalidInput, "the message is empty")
	}
	return id, m, err
}

func readContent(raw json.RawMessage) (read []llm.Part, err error) {
	var sent list[sentPart]
	if codec.IsString(raw) {
		sent = append(sent, sentPart{Type: "text", Text: codec.Unquote(raw)})
	} else if err := json.Unmarshal(raw, &sent); errors.Is(err, errTooMany) {
		return nil, err
	} else if err != nil {
		return nil, errors.New("the message's content is neither text nor a list of parts")
	}
	for _, p := range sent {
		if p.Type != "text" {
			media, err := readMedia(p)
			if err != nil {
				return nil, err
			}
			read = append(read, media)
		} else if strings.TrimSpace(p.Text) != "" {
			read = append(read, llm.Text(p.Text))
		}
	}
	return read, nil
}

// readMedia takes only inline data: the handler fetches nothing that a client names.
func readMedia(p sentPart) (llm.Part, error) {
	name, filename := "an attachment", codec.Unquote(codec.Get(p.Metadata, "filename"))
	if filename != "" {
		name = fmt.Sprintf("%.100q", filename)
	}
	data, err := base64.StdEncoding.DecodeString(p.Source.Value)
	if p.Source.Type != "data" || err != nil || len(data) == 0 {
		return llm.Part{}, fmt.Errorf("%s is not given as data in base64", name)
	}
	const pdf = "application/pdf"
	kind, _, _ := mime.ParseMediaType(p.Source.MIMEType)
	switch {
	case p.Type == "image" && strings.HasPrefix(kind, "image/"):
		return llm.Image(data, kind), nil
	case p.Type == "audio" && strings.HasPrefix(kind, "audio/"):
		return llm.Audio(data, kind), nil
	case p.Type == "document" && (kind == pdf || http.DetectContentType(data) == pdf):
		return llm.Document(data, pdf, filename), nil
	case p.Type == "document":
		// Windows saves text with a byte order mark, and at times in UTF-16.
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		if err == nil && len(data) > 0 && utf8.Valid(data) && !bytes.Contains(data, []byte{0}) {
			return llm.Document(data, "text/plain", filename), nil
		}
	}
	return llm.Part{}, fmt.Errorf("%s is not an image, a sound, a PDF or text in UTF-8", name)
}
