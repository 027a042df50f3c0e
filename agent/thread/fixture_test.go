package thread_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestMain(m *testing.M) {
	codemode.Main()
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.600s\nwant %v", what, fmt.Sprint(got), want)
	}
}

func fails(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: %v, want %v", what, err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

var key = thread.Key{User: "ada", ID: "chat"}

// A world is what replicas have in common: a store, a server "lab" and a model.
type world struct {
	t      testing.TB
	ctx    context.Context
	store  store.Store
	server *server.Server
	gate   chan struct{} // closing it ends the tool "wait", and lets the model finish "slowly"
	down   atomic.Bool   // the model breaks off

	mu       sync.Mutex
	ran      []string
	requests []*llm.Request
}

type input struct {
	Text string `json:"text,omitempty"`
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, ctx: t.Context(), store: store.NewMemory(), gate: make(chan struct{}), server: server.New(server.Options{Name: "lab"})}
	type handler func(context.Context, *server.Request, string) (string, error)
	echo := func(_ context.Context, _ *server.Request, text string) (string, error) { return text, nil }
	for name, handle := range map[string]handler{
		"echo": echo, "buy": echo, // the latter needs approval
		"big": func(_ context.Context, _ *server.Request, text string) (string, error) {
			return strings.Repeat("filler\n", 30_000) + "needle " + text, nil
		},
		"wait": func(ctx context.Context, req *server.Request, text string) (string, error) {
			req.Progress(mcp.Progress{Progress: 1})
			select {
			case <-w.gate:
			case <-ctx.Done():
			}
			return text, nil
		},
		"ask": func(_ context.Context, req *server.Request, _ string) (string, error) {
			answer, _, err := server.Form[struct {
				Count int64 `json:"count"`
			}](req, "count", "How many?")
			return fmt.Sprint(answer.Count), err
		},
	} {
		check(server.AddTool(w.server, mcp.Tool{Name: name}, func(ctx context.Context, req *server.Request, in input) (string, error) {
			w.mu.Lock()
			w.ran = append(w.ran, name+" "+in.Text)
			w.mu.Unlock()
			return handle(ctx, req, in.Text)
		}))
	}
	return w
}

// inWorld runs a test on a clock of its own.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func (w *world) calls() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.ran, ", ")
}

func (w *world) lastRequest() *llm.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests[len(w.requests)-1]
}

// Generate goes by the history, so that any replica can take any step. A message
// such as "/echo a/buy b" has it make those calls, a step each, and then repeat
// their results. It repeats any other message.
func (w *world) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	w.mu.Lock()
	w.requests = append(w.requests, req)
	w.mu.Unlock()
	var message string
	var results []string
	for _, m := range req.Messages {
		switch m.Role {
		case llm.RoleUser:
			message, results = m.Text(), nil
		case llm.RoleTool:
			results = append(results, m.Parts[0].ToolResult.Text())
		}
	}
	reply := mcptest.Say("got " + strings.Join(results, " and "))
	switch steps := strings.Split(message, "/")[1:]; {
	case len(results) < len(steps):
		tool, text, _ := strings.Cut(steps[len(results)], " ")
		if !strings.Contains(tool, "_") {
			tool, text = "lab__"+tool, fmt.Sprintf(`{"text":%q}`, text)
		}
		reply = mcptest.Reply{ToolCalls: []llm.ToolCall{{ID: fmt.Sprint("c", len(req.Messages)), Name: tool, Arguments: text}}}
	case w.down.Load():
		reply = mcptest.Reply{Text: "half", Err: &llm.Error{Kind: llm.KindOverloaded, Message: "busy"}}
	case message == "slowly":
		onDelta(llm.Delta{Text: "één "})
		onDelta(llm.Delta{Text: "two "})
		select {
		case <-w.gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		reply = mcptest.Say("three")
	case len(steps) == 0:
		reply = mcptest.Say("re: " + message)
	}
	return mcptest.NewModel(reply).Generate(ctx, req, onDelta)
}

// A replica reaches the store over a line that can fail.
type replica struct {
	*thread.Threads
	host *host.Host
	line *line
}

func (w *world) replica(opts thread.Options, servers ...host.Server) *replica {
	if servers == nil {
		servers = []host.Server{{Name: "lab", InProcess: w.server}}
	}
	r := &replica{line: &line{Store: w.store}}
	r.host = must(host.New(host.Options{Servers: servers, Store: w.store, Policy: session.Policy{Approve: []string{"lab:buy"}}}))
	opts.Store, opts.Agent.Provider = r.line, w
	r.Threads = must(thread.New(r.host, opts))
	w.t.Cleanup(func() { r.Close(); r.host.Close() })
	return r
}

func (w *world) pair() (a, b *replica) {
	return w.replica(thread.Options{}), w.replica(thread.Options{})
}

var errDown = errors.New("connection refused")

type line struct {
	store.Store
	down    atomic.Bool
	written atomic.Int64 // bytes
	reads   atomic.Int64
	// around, if set, wraps each Put.
	around func(key string, put func()) error
}

func (l *line) Get(ctx context.Context, key string) (store.Item, error) {
	if l.down.Load() {
		return store.Item{}, errDown
	}
	l.reads.Add(1)
	return l.Store.Get(ctx, key)
}

func (l *line) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (rev store.Revision, err error) {
	if l.down.Load() {
		return "", errDown
	}
	l.written.Add(int64(len(key) + len(value)))
	put := func() { rev, err = l.Store.Put(context.WithoutCancel(ctx), key, value, opts) }
	if l.around == nil {
		put()
	} else if err := l.around(key, put); err != nil {
		return "", err
	}
	return rev, err
}

func (r *replica) send(k thread.Key, text string) (*agent.Result, error) {
	return r.Send(context.Background(), k, llm.User(text), nil)
}

// begin starts a turn, and returns when it can get no further.
func (r *replica) begin(text string) thread.Cursor {
	cursor := must(r.Start(context.Background(), key, thread.Input{Message: llm.User(text)}))
	synctest.Wait()
	return cursor
}

func (r *replica) status() thread.Status { return must(r.Stat(context.Background(), key)).Status }

// history returns the texts of a thread's messages.
func (r *replica) history(k thread.Key) string {
	conv := must(r.Load(context.Background(), k)).Conversation
	check(conv.Validate())
	var texts []string
	for _, m := range conv.Messages {
		if m.Role == llm.RoleTool {
			texts = append(texts, "<"+m.Parts[0].ToolResult.Text()+">")
		} else if text := m.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, " | ")
}

// story tells what Follow yields.
func (r *replica) story(after thread.Cursor) string {
	var story strings.Builder
	for u, err := range r.Follow(context.Background(), key, after) {
		switch e := u.Event; {
		case err != nil:
			return story.String() + err.Error()
		case u.Kind == thread.UserMessage:
			fmt.Fprintf(&story, "(%s)", u.Message.Text())
		case u.Kind == thread.StatusChange:
			fmt.Fprintf(&story, "[%s%s]", u.Status, strings.Repeat("?", len(u.Questions)))
		case u.Kind == thread.Rewound:
			story.WriteString("[rewound]")
		case e.Kind == agent.Text:
			story.WriteString(e.Text)
		case e.Kind == agent.ToolFinished && e.Result.Value != nil:
			fmt.Fprintf(&story, "<%s: %d bytes>", e.Call.Name, len(e.Result.Value.Content[0].Text))
		}
	}
	return story.String()
}

func answer(res *agent.Result, action elicitation.Action) map[string]elicitation.Answer {
	answers := map[string]elicitation.Answer{}
	for _, q := range res.Suspension.Questions {
		answers[q.ID] = elicitation.Answer{Action: action}
	}
	return answers
}

func (w *world) keys(prefix string) []string {
	return slices.Clip(must(w.store.Keys(w.ctx, prefix)))
}
