package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

func TestMain(m *testing.M) {
	// The developer's own keys and addresses must not reach the tests.
	os.Unsetenv("OPENAI_API_VERSION")
	for _, p := range presets() {
		for _, name := range append(p.keyVars, p.urlVar) {
			os.Unsetenv(name)
		}
	}
	goleak.VerifyTestMain(m)
}

// An endpoint is a local service that gives scripted replies, the last of them
// for good, and records the requests.
type endpoint struct {
	url      string
	mu       sync.Mutex
	requests []received
}

type received struct {
	uri    string
	header http.Header
	body   []byte
}

func serve(t *testing.T, replies ...http.HandlerFunc) *endpoint {
	e := &endpoint{}
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		reply := replies[min(len(e.requests), len(replies)-1)]
		e.requests = append(e.requests, received{r.RequestURI, r.Header, body})
		e.mu.Unlock()
		reply(w, r)
	}))
	t.Cleanup(srv.Close)
	e.url = srv.URL
	return e
}

func (e *endpoint) all() []received {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

func (e *endpoint) last() received { return e.all()[len(e.all())-1] }

func (e *endpoint) provider(t *testing.T, opts Options) *Provider {
	t.Helper()
	opts.BaseURL = e.url + opts.BaseURL
	opts.MaxRetryWait = time.Millisecond
	if opts.Model == "" {
		opts.Model = "m"
	}
	return mustNew(t, opts)
}

func mustNew(t testing.TB, opts Options) *Provider {
	t.Helper()
	p, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// has checks members of the request's body. An empty want means absent.
func (r received) has(t *testing.T, want map[string]string) {
	t.Helper()
	decode := func(data []byte) (v any) {
		if err := json.Unmarshal(data, &v); err != nil && len(data) > 0 {
			t.Fatalf("%s: %v", data, err)
		}
		return v
	}
	for name, value := range want {
		if diff := cmp.Diff(decode([]byte(value)), decode(codec.Get(r.body, name))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func ok(body string) http.HandlerFunc { return reply(http.StatusOK, body) }

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func delta(members string) string { return `{"choices":[{"index":0,"delta":{` + members + `}}]}` }

func says(s string) string { return delta(`"content":"` + s + `"`) }

func finish(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

const (
	done      = "[DONE]"
	completed = `{"type":"response.completed","response":{"status":"completed","output":[]}}`
)

// hello answers in the format of whichever API was asked.
func hello(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/responses") {
		fmt.Fprint(w, events(`{"type":"response.output_text.delta","delta":"hello"}`, completed))
		return
	}
	fmt.Fprint(w, events(says("hello"), finish("stop"), done))
}

func ask(messages ...llm.Message) *llm.Request {
	return &llm.Request{Messages: append([]llm.Message{llm.User("hi")}, messages...)}
}

func generate(t *testing.T, p *Provider, req *llm.Request) *llm.Response {
	t.Helper()
	var streamed strings.Builder
	resp, err := p.Generate(t.Context(), req, func(d llm.Delta) { streamed.WriteString(d.Text) })
	if err != nil {
		t.Fatal(err)
	}
	if streamed.String() != resp.Message.Text() {
		t.Errorf("streamed %q, but the answer is %q", &streamed, resp.Message.Text())
	}
	return resp
}

// inMemory is a transport for tests with a fake clock and for fuzzing.
type inMemory func(*http.Request) *http.Response

func (f inMemory) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func (f inMemory) provider(t testing.TB, opts Options) *Provider {
	opts.BaseURL, opts.HTTPClient = "http://model.invalid/v1", &http.Client{Transport: f}
	return mustNew(t, opts)
}

func recorded(h http.HandlerFunc, r *http.Request) *http.Response {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result()
}
