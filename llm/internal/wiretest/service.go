// Package wiretest has a model service in memory, for the providers' tests.
package wiretest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// URL is the base URL to give a provider that uses a [Service]'s client.
const URL = "http://model.invalid"

// A Reply is a response. Its status is 200 by default.
type Reply struct {
	Status int
	Body   string
	Reader io.Reader // in place of Body
}

// Events returns a reply that streams each of data as an event.
func Events(data ...string) Reply {
	return Reply{Body: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

// Refuse returns a reply that turns a request down with message.
func Refuse(status int, message string) Reply {
	return Reply{Status: status, Body: `{"error":{"message":` + string(codec.AppendString(nil, message)) + `}}`}
}

// A Request is what a [Service] has received.
type Request struct {
	URL    string
	Header http.Header
	Body   []byte
}

// Has checks members of the body, each named by a path with dots. An empty want
// means that the member is absent.
func (r Request) Has(t testing.TB, want map[string]string) {
	t.Helper()
	decode := func(data []byte) (v any) {
		if err := json.Unmarshal(data, &v); err != nil && len(data) > 0 {
			t.Fatalf("%s: %v", data, err)
		}
		return v
	}
	for path, value := range want {
		if diff := cmp.Diff(decode([]byte(value)), decode(codec.Get(r.Body, strings.Split(path, ".")...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}

// A Service gives its replies in order, the last of them for good, and records
// the requests. It serves one request at a time.
type Service struct {
	Replies  []Reply
	Requests []Request
}

// Serve returns a Service with the given replies.
func Serve(replies ...Reply) *Service { return &Service{Replies: replies} }

// Client returns a client whose requests all go to s.
func (s *Service) Client() *http.Client { return &http.Client{Transport: s} }

// Last returns the latest request.
func (s *Service) Last() Request { return s.Requests[len(s.Requests)-1] }

// RoundTrip implements [http.RoundTripper]. It refuses a body that is not JSON.
func (s *Service) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // it is in memory
		if !json.Valid(body) {
			panic("the request is not JSON: " + string(body))
		}
	}
	reply := s.Replies[min(len(s.Requests), len(s.Replies)-1)]
	s.Requests = append(s.Requests, Request{r.URL.String(), r.Header, body})
	if reply.Reader == nil {
		reply.Reader = strings.NewReader(reply.Body)
	}
	return &http.Response{StatusCode: max(reply.Status, http.StatusOK), Body: io.NopCloser(reply.Reader)}, nil
}

// Ask returns a request in which messages follow a user's greeting.
func Ask(messages ...llm.Message) *llm.Request {
	return &llm.Request{Messages: append([]llm.Message{llm.User("hi")}, messages...)}
}

// Generate returns p's answer, and checks that it is the text that was streamed.
// The message has been through JSON, as if saved.
func Generate(t testing.TB, p llm.Provider, req *llm.Request) *llm.Response {
	t.Helper()
	resp, err := Try(t, p, req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

// Try is like [Generate], but returns the provider's error.
func Try(t testing.TB, p llm.Provider, req *llm.Request) (*llm.Response, error) {
	t.Helper()
	var streamed strings.Builder
	resp, err := p.Generate(t.Context(), req, func(d llm.Delta) { streamed.WriteString(d.Text) })
	if err != nil {
		return nil, err
	}
	if streamed.String() != resp.Message.Text() {
		t.Errorf("streamed %q, but the answer is %q", &streamed, resp.Message.Text())
	}
	saved, err := json.Marshal(resp.Message)
	if resp.Message = (llm.Message{}); err != nil || json.Unmarshal(saved, &resp.Message) != nil {
		t.Fatalf("the message cannot be saved: %v", err)
	}
	return resp, nil
}

// Calls returns an assistant's message that calls the tool "look" once for each id.
func Calls(ids ...string) llm.Message {
	m := llm.Message{Role: llm.RoleAssistant}
	for _, id := range ids {
		m.Parts = append(m.Parts, llm.ToolCall{ID: id, Name: "look", Arguments: "{}"}.Part())
	}
	return m
}

// Replies returns the message that answers each call of m with parts.
func Replies(m llm.Message, parts ...llm.Part) llm.Message {
	replies := llm.Message{Role: llm.RoleTool}
	for _, call := range m.ToolCalls() {
		replies.Parts = append(replies.Parts, llm.ToolResult{CallID: call.ID, Parts: parts}.Part())
	}
	return replies
}

// Fuzz checks that whatever stream a provider reads, its answer can be saved and
// sent back.
func Fuzz(f *testing.F, provider func(testing.TB, *Service) llm.Provider, seeds ...Reply) {
	for _, seed := range seeds {
		f.Add(seed.Body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		s, req := Serve(Reply{Body: body}), Ask()
		req.Stop = []string{"STOP"}
		p := provider(t, s)
		resp, err := Try(t, p, req)
		if err != nil {
			return
		}
		if _, err := Try(t, p, Ask(resp.Message, Replies(resp.Message))); len(s.Requests) != 2 {
			t.Fatal(err)
		}
	})
}
