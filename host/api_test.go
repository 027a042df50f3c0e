package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// These tests use only the core of the API, as an outside program does.

type (
	addIn  struct{ A, B int }
	addOut struct {
		Sum int `json:"sum"`
	}
)

func newCalc() *server.Server {
	srv := server.New(server.Options{Name: "calc", Version: "1.0"})
	check(server.AddTool(srv, mcp.Tool{Name: "add", Description: "Add two numbers"},
		func(_ context.Context, _ *server.Request, in addIn) (addOut, error) { return addOut{in.A + in.B}, nil }))
	check(server.AddTool(srv, mcp.Tool{Name: "hang"}, func(ctx context.Context, _ *server.Request, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}))
	return srv
}

func openServers(t *testing.T, servers ...host.Server) *session.Session {
	h := must(host.New(host.Options{Servers: servers}))
	t.Cleanup(func() { check(h.Close()) })
	return must(h.Connect(t.Context(), nil))
}

func TestAPIEveryWayToAServer(t *testing.T) {
	srv := newCalc()
	web := httptest.NewServer(srv.Handler())
	t.Cleanup(web.Close)
	s := openServers(t, child("fs", "plain"), host.Server{Name: "crm", URL: web.URL}, host.Server{Name: "calc", InProcess: srv},
		host.Server{Name: "gone", Command: "patchbay-no-such-program"})
	if tools := must(s.Tools(t.Context())); tools[0].QualifiedName != "calc:add" {
		t.Errorf("the first tool is %q", tools[0].QualifiedName)
	}
	const raw = `{"A":1,"B":2}`
	var handles []*client.Handle
	for _, args := range []any{addIn{A: 1, B: 2}, &addIn{1, 2}, map[string]int{"A": 1, "B": 2}, json.RawMessage(raw), []byte(raw), raw} {
		handles = append(handles, s.Start(t.Context(), "calc:add", args), s.Start(t.Context(), "crm__add", args))
	}
	seen := map[int]bool{}
	for i, r := range session.Completed(t.Context(), handles...) {
		var out addOut
		if err := r.Decode(&out); err != nil || r.Outcome != client.OK || out.Sum != 3 || string(r.Value.StructuredContent) != r.Text() {
			t.Errorf("call %d: %v, %+v, %v", i, r.Outcome, out, err)
		}
		seen[i] = true
	}
	if len(seen) != len(handles) {
		t.Errorf("%d of %d calls completed", len(seen), len(handles))
	}
	if r := s.Call(t.Context(), "fs:echo", text{Text: "hi"}); r.Text() != "child says hi" {
		t.Errorf("the child answered %q", r.Text())
	}
	if r := s.Call(t.Context(), "gone:any", nil); r.Outcome != client.ProtocolError || r.MayHaveRun {
		t.Errorf("a dead server gave %+v", r)
	}
}

func echoing[In any](srv *server.Server, name string) {
	check(server.AddTool(srv, mcp.Tool{Name: name}, func(_ context.Context, _ *server.Request, in In) (In, error) { return in, nil }))
}

func returning[Out any](srv *server.Server, name string, out Out, err error) {
	check(server.AddTool(srv, mcp.Tool{Name: name}, func(context.Context, *server.Request, struct{}) (Out, error) { return out, err }))
}

func TestAPIEveryKindOfInAndOut(t *testing.T) {
	type (
		label string
		tree  struct{ Kids []*tree }
	)
	srv := server.New(server.Options{})
	echoing[struct{}](srv, "in_empty")
	echoing[*struct{}](srv, "in_empty_pointer")
	echoing[*addIn](srv, "in_pointer")
	echoing[map[string]any](srv, "in_map")
	echoing[any](srv, "in_any")
	echoing[json.RawMessage](srv, "in_raw")
	echoing[tree](srv, "in_tree")
	returning(srv, "string", "hi", nil)
	returning(srv, "blank", "", nil)
	returning(srv, "label", label("hi"), nil)
	returning(srv, "number", uint64(1<<63+1), nil)
	returning(srv, "false", false, nil)
	returning(srv, "slice", []addOut{{1}}, nil)
	returning(srv, "nil_slice", []int(nil), nil)
	returning(srv, "nil_map", map[string]int(nil), nil)
	returning(srv, "nil_pointer", (*addOut)(nil), nil)
	returning[any](srv, "nil_any", nil, nil)
	returning(srv, "block", mcp.Text("hi"), nil)
	returning(srv, "block_pointer", new(mcp.Text("hi")), nil)
	returning(srv, "blocks", []mcp.Content{mcp.Text("a"), mcp.Text("b")}, nil)
	returning(srv, "result", &mcp.CallToolResult{Content: []mcp.Content{mcp.Text("no")}, IsError: true}, nil)
	returning(srv, "nil_result", (*mcp.CallToolResult)(nil), nil)
	returning(srv, "error", addOut{}, errors.New("no luck"))
	returning(srv, "canceled", "", context.Canceled)
	returning(srv, "mcp_error", "", fmt.Errorf("wrapped: %w", &mcp.Error{Code: -32000, Message: "no"}))

	for _, era := range eras {
		s := openServers(t, host.Server{Name: "t", InProcess: srv, Protocol: era})
		for _, tt := range []struct {
			tool    string
			args    any
			outcome client.Outcome
			text    string // all of it if the outcome is OK, and else a part
		}{
			{"in_empty", nil, client.OK, `{}`},
			{"in_empty", struct{}{}, client.OK, `{}`},
			{"in_empty_pointer", (*struct{})(nil), client.OK, `{}`},
			{"in_pointer", addIn{}, client.OK, `{"A":0,"B":0}`},
			{"in_pointer", nil, client.ToolError, "missing"},
			{"in_pointer", 7, client.ToolError, "must be a JSON object"},
			{"in_map", map[string]any(nil), client.OK, `{}`},
			{"in_map", json.RawMessage(nil), client.OK, `{}`},
			{"in_any", addOut{1}, client.OK, `{"sum":1}`},
			{"in_raw", `{"z":1,"a":12345678901234567890}`, client.OK, `{"z":1,"a":12345678901234567890}`},
			{"in_tree", tree{[]*tree{{}}}, client.OK, `{"Kids":[{"Kids":[]}]}`},
			{"string", nil, client.OK, "hi"},
			{"blank", nil, client.OK, ""},
			{"label", nil, client.OK, "hi"},
			{"number", nil, client.OK, "9223372036854775809"},
			{"false", nil, client.OK, "false"},
			{"slice", nil, client.OK, `[{"sum":1}]`},
			{"nil_slice", nil, client.OK, "[]"},
			{"nil_map", nil, client.OK, "{}"},
			{"nil_pointer", nil, client.OK, `{"sum":0}`},
			{"nil_any", nil, client.OK, ""},
			{"block", nil, client.OK, "hi"},
			{"block_pointer", nil, client.OK, "hi"},
			{"blocks", nil, client.OK, "a\nb"},
			{"result", nil, client.ToolError, "no"},
			{"nil_result", nil, client.OK, ""},
			{"error", nil, client.ToolError, "no luck"},
			{"canceled", nil, client.ToolError, "canceled"},
			{"mcp_error", nil, client.ProtocolError, "-32000"},
			{"absent", nil, client.ProtocolError, "unknown tool"},
		} {
			r := s.Call(t.Context(), "t:"+tt.tool, tt.args)
			ok := tt.outcome == client.OK
			if r.Outcome != tt.outcome || ok != (r.Err == nil) || !strings.Contains(r.Text(), tt.text) || ok && r.Text() != tt.text {
				t.Errorf("%s, %s(%v): got %v %q, want %v %q", era, tt.tool, tt.args, r.Outcome, r.Text(), tt.outcome, tt.text)
			}
		}
	}
}

func TestAPIOddNames(t *testing.T) {
	srv := newCalc()
	for _, bad := range []string{"", "a b", "a:b", "é", strings.Repeat("x", 129)} {
		if server.AddTool(srv, mcp.Tool{Name: bad}, func(context.Context, *server.Request, none) (string, error) { return "", nil }) == nil {
			t.Errorf("the tool name %q was accepted", bad)
		}
	}
	own := []string{"a.b", "a_b", "a__b", "b", strings.Repeat("x", 128)}
	var servers []host.Server
	for _, name := range []string{"s", "s__a", "my server", "my.server", "日本語", "../x", "*", strings.Repeat("s", 200)} {
		srv := server.New(server.Options{})
		for _, tool := range own {
			returning(srv, tool, name+":"+tool, nil)
		}
		servers = append(servers, host.Server{Name: name, InProcess: srv})
	}
	s := openServers(t, servers...)
	tools := must(s.Tools(t.Context()))
	sorted := slices.IsSortedFunc(tools, func(a, b session.Tool) int { return strings.Compare(a.QualifiedName, b.QualifiedName) })
	if len(tools) != len(servers)*len(own) || !sorted {
		t.Errorf("%d tools, sorted: %v", len(tools), sorted)
	}
	fit := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	for _, tool := range tools {
		for _, name := range []string{tool.QualifiedName, tool.Alias} {
			if got := s.Call(t.Context(), name, nil).Text(); got != tool.QualifiedName || !fit.MatchString(tool.Alias) {
				t.Errorf("%q, a name of %q, reached %q", name, tool.QualifiedName, got)
			}
		}
	}
	for _, name := range []string{"", ":", "s:", ":b", "b", "s:b:c", "S:b"} {
		if r := s.Call(t.Context(), name, nil); r.Outcome != client.ProtocolError || !errors.Is(r.Err, client.ErrUnknownTool) {
			t.Errorf("%q gave %v, %v", name, r.Outcome, r.Err)
		}
	}
	for _, bad := range [][]host.Server{
		{{InProcess: srv}}, {{Name: "a:b", InProcess: srv}}, {{Name: "a"}}, {servers[0], servers[0]},
		{{Name: "a", InProcess: srv, Command: "a"}}, {{Name: "a", InProcess: (*server.Server)(nil)}},
	} {
		if h, err := host.New(host.Options{Servers: bad}); err == nil {
			t.Errorf("%+v was accepted", bad)
			check(h.Close())
		}
	}
}

func TestAPIHandles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		s := openServers(t, host.Server{Name: "calc", InProcess: newCalc()})
		s.Start(ctx, "calc:hang", nil) // never waited for

		sum := s.Start(ctx, "calc:add", addIn{1, 2}, nil)
		var waiters sync.WaitGroup
		for range 2 {
			waiters.Go(func() {
				if r := sum.Wait(ctx); r.Text() != `{"sum":3}` {
					t.Errorf("a waiter got %+v", r)
				}
			})
		}
		waiters.Wait()
		<-sum.Done()
		sum.Cancel("too late")
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if r := sum.Wait(ended); r.Outcome != client.OK {
			t.Errorf("a finished call became %+v", r)
		}

		canceled, left, late := s.Start(ctx, "calc:hang", nil), s.Start(ctx, "calc:hang", nil), s.Start(ctx, "calc:hang", nil)
		synctest.Wait()
		canceled.Cancel("")
		canceled.Cancel("again")
		left.Wait(ended)
		soon, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		late.Wait(soon)
		var got []client.Outcome
		for _, r := range session.Completed(ctx, canceled, left, late, sum, sum) {
			got = append(got, r.Outcome)
		}
		if want := []client.Outcome{client.Canceled, client.Canceled, client.ProtocolError, client.OK, client.OK}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if r := s.Call(ended, "calc:add", addIn{}); r.Outcome != client.Canceled || r.MayHaveRun {
			t.Errorf("a call under an ended context gave %+v", r)
		}
	})
}

func TestAPIZeroValuesAndClosing(t *testing.T) {
	var zero client.Result
	if zero.Outcome == client.OK || zero.Text() != "" || zero.Decode(new(any)) == nil {
		t.Error("the zero Result passes for a success")
	}
	for range session.Completed(t.Context()) {
		t.Error("something completed out of nothing")
	}
	for _, s := range []*session.Session{openServers(t), openServers(t, host.Server{Name: "bare", InProcess: server.New(server.Options{})})} {
		if tools := must(s.Tools(t.Context())); len(tools) != 0 {
			t.Errorf("got %v", tools)
		}
	}

	h := must(host.New(host.Options{Servers: []host.Server{{Name: "calc", InProcess: newCalc()}}}))
	connecting, cancel := context.WithCancel(t.Context())
	s := must(h.Connect(connecting, &host.SessionOptions{}))
	cancel()
	r := s.Call(t.Context(), "calc:add", addIn{})
	if r.Outcome != client.OK || r.Decode(nil) == nil || r.Decode(addOut{}) == nil {
		t.Errorf("after the context of Connect ended, got %+v", r)
	}
	running := s.Start(t.Context(), "calc:hang", nil)
	check(errors.Join(h.Close(), s.Close(), s.Close(), h.Close()))
	for _, r := range session.Completed(t.Context(), running, s.Start(t.Context(), "calc:add", addIn{})) {
		if r.Outcome != client.Canceled || !errors.Is(r.Err, client.ErrClosed) {
			t.Errorf("on a closed Session, got %+v", r)
		}
	}
	if _, err := h.Connect(t.Context(), nil); !errors.Is(err, client.ErrClosed) {
		t.Errorf("a closed Host gave %v", err)
	}
}
