package agui

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// A site is a handler over a bank whose transfers need approval.
type site struct {
	*httptest.Server
	t       *testing.T
	model   *mcptest.Model
	threads *thread.Threads
	paid    atomic.Int64
	serving sync.WaitGroup // requests under way
}

func newSite(t *testing.T, opts Options, script ...mcptest.Reply) *site {
	s := &site{t: t, model: mcptest.NewModel(script...)}
	bank := server.New(server.Options{Name: "bank"})
	must(server.AddTool(bank, mcp.Tool{Name: "pay"}, func(_ context.Context, _ *server.Request, in struct {
		Amount int64 `json:"amount"`
	}) (string, error) {
		s.paid.Add(in.Amount)
		return fmt.Sprint("paid ", in.Amount), nil
	}))
	statement := mcp.Tool{Name: "statement", Meta: mcp.Meta{"ui": json.RawMessage(`{"resourceUri":"ui://statement"}`)}}
	must(server.AddTool(bank, statement, func(_ context.Context, _ *server.Request, in map[string]int) (string, error) {
		return strings.Repeat("<", in["size"]), nil
	}))
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "bank", InProcess: bank}}, Policy: session.Policy{Approve: []string{"pay"}}})
	must(err)
	own, err := h.Connect(t.Context(), nil)
	must(err)
	clerk, err := agent.New(own, agent.Options{Provider: s.model, Approve: func(context.Context, agent.Call) error { return client.ErrSuspend }})
	must(err)
	greet, err := agent.Func("greet", "Greet", func(context.Context, struct{}) (string, error) { return "hello", nil })
	must(err)
	s.threads, err = thread.New(h, thread.Options{Store: store.NewMemory(), Agent: agent.Options{Provider: s.model, Tools: []agent.Tool{greet, clerk.AsTool("clerk", "Do a task")}}})
	must(err)
	opts.User = func(r *http.Request) (string, error) {
		switch user := r.Header.Get("User"); user {
		case "stranger":
			return user, errors.New("unknown")
		case "panic":
			panic(user)
		default:
			return user, nil
		}
	}
	handler, err := New(s.threads, opts)
	must(err)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.serving.Add(1)
		defer s.serving.Done()
		handler.ServeHTTP(w, r)
	}))
	s.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		must(conn.(*net.TCPConn).SetWriteBuffer(64 << 10)) // so that a client that does not read is soon felt
		return ctx
	}
	s.Start()
	t.Cleanup(func() { s.Close(); s.threads.Close(); h.Close(); bank.Close() })
	return s
}

// body returns a run's input for the thread "t", with more members.
func body(members ...string) string {
	return "{" + strings.Join(append(members, `"threadId":"t","runId":"r"`), ",") + "}"
}

func said(id, text string) string {
	return fmt.Sprintf(`"messages":[{"id":%q,"role":"user","content":%q}]`, id, text)
}

func resolved(id, payload string) string {
	return fmt.Sprintf(`{"interruptId":%q,"status":"resolved","payload":%s}`, id, payload)
}

func resumed(entries ...string) string { return `"resume":[` + strings.Join(entries, ",") + "]" }

func (s *site) post(user, body string) *http.Response {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL, strings.NewReader(body))
	must(err)
	req.Header.Set("User", user)
	req.Header.Set("Content-Type", "application/json")
	res, err := s.Client().Do(req)
	must(err)
	return res
}

// A reply is what a run sent.
type reply struct {
	text     string // all of it
	snapshot string // the last one
	end      struct {
		Type, Code string
		Outcome    outcome
		Metadata   metadata
	}
}

// ended returns the run's outcome or error code.
func (r *reply) ended() string { return r.end.Outcome.Type + r.end.Code }

// runUntil makes a run, and cuts it off at the first event that has the mark.
func (s *site) runUntil(mark, user, body string) *reply {
	res := s.post(user, body)
	defer res.Body.Close()
	r := new(reply)
	for in := bufio.NewReader(res.Body); !strings.Contains(r.text, mark); {
		line, err := in.ReadString('\n')
		if err != nil {
			break
		}
		r.text += line
		switch data := strings.TrimPrefix(line, "data: "); {
		case strings.HasPrefix(data, `{"type":"MESSAGES_SNAPSHOT"`):
			r.snapshot = data
		case strings.HasPrefix(data, `{"type":"RUN_`):
			must(json.Unmarshal([]byte(data), &r.end))
		}
	}
	return r
}

// run makes a run as the user "ada", and checks how it ends.
func (s *site) run(want string, members ...string) *reply {
	s.t.Helper()
	r := s.runUntil("\x00", "ada", body(members...))
	if r.ended() != want {
		s.t.Fatalf("the run ended with %q, want %q:\n%.3000s", r.ended(), want, r.text)
	}
	return r
}

// heard returns the messages of the model's last request.
func (s *site) heard() string {
	requests := s.model.Requests()
	data, _ := json.Marshal(requests[len(requests)-1].Messages)
	return string(data)
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	rest := text
	for _, want := range wanted {
		_, after, ok := strings.Cut(rest, want)
		if rest = after; !ok {
			t.Fatalf("%s is missing or out of order in:\n%.3000s", want, text)
		}
	}
}

func lacks(t *testing.T, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Fatalf("%s is in:\n%.3000s", unwanted, text)
	}
}
