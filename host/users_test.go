package host_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// addAsk adds a tool that reports its argument as progress, puts it as a
// question, and returns the answer. It calls arrive first.
func addAsk(srv *server.Server, arrive func(context.Context)) {
	check(server.AddTool(srv, mcp.Tool{Name: "ask"}, func(ctx context.Context, req *server.Request, in text) (string, error) {
		if len(req.Answers()) == 0 {
			arrive(ctx)
			req.Progress(mcp.Progress{Progress: 1, Message: in.Text})
		}
		answer, action, err := server.Form[text](req, "who", in.Text)
		return string(action) + " " + answer.Text, err
	}))
}

// meeting returns a function that waits until it has been called n times.
func meeting(n int) func(context.Context) {
	var arrived atomic.Int64
	all := make(chan struct{})
	return func(ctx context.Context) {
		if arrived.Add(1) == int64(n) {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
	}
}

// answering is a user who answers with their name, and expects it as the question.
func answering(t *testing.T, user string, before func(context.Context)) *host.SessionOptions {
	form := func(ctx context.Context, f *elicitation.Form) (elicitation.Answer, error) {
		if f.Message != user {
			t.Errorf("%s was asked the question for %s", user, f.Message)
		}
		before(ctx)
		return elicitation.Answer{Action: mcp.ElicitAccept, Values: map[string]any{"text": user}}, nil
	}
	return &host.SessionOptions{User: user, Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: form}}}
}

func TestManyUsersElicitAtOnce(t *testing.T) {
	for _, c := range []struct {
		name, era  string
		users      int
		http, told bool // told says that the wire tells whose a question is
	}{
		{"stream", eras[0], 1000, false, true},
		{"stream with a handshake", eras[1], 1000, false, false},
		{"HTTP", eras[0], 100, true, true},
		{"HTTP with a handshake", eras[1], 100, true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := newRig("a")
			def := host.Server{Name: "a", InProcess: a, Protocol: c.era, Shared: true}
			if c.http {
				def.InProcess, def.URL = nil, serveHTTP(t, a.Server)
			}
			// All calls are in flight before the first question, and all questions
			// are open before the first answer.
			addAsk(a.Server, meeting(c.users))
			asked := meeting(c.users)
			if !c.told {
				asked = func(context.Context) {}
			}
			h := newHost(t, host.Options{Servers: []host.Server{def}})
			var users sync.WaitGroup
			var declined atomic.Int32
			for i := range c.users {
				user := fmt.Sprint("user", i)
				s := connect(t, h, answering(t, user, asked))
				users.Go(func() {
					var progress []string
					r := s.Call(t.Context(), "a:ask", text{Text: user}, client.WithProgress(func(p mcp.Progress) { progress = append(progress, p.Message) }))
					if r.Text() == "decline " && !c.told {
						declined.Add(1)
					} else if r.Text() != "accept "+user {
						t.Errorf("%s got %q", user, r.Text())
					}
					if len(progress) != 1 || progress[0] != user {
						t.Errorf("%s got the progress %q", user, progress)
					}
				})
			}
			users.Wait()
			wantEqual(t, "some were declined", declined.Load() > 0, !c.told)
			wantEqual(t, "at most one connection", a.Starts.Load() <= 1, true)
		})
	}
}

func serveHTTP(t *testing.T, srv *server.Server) string {
	web := httptest.NewServer(srv.Handler())
	t.Cleanup(func() { srv.Close(); web.Close() })
	return web.URL
}

func TestSharedServerKeepsUsersApart(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		ctx, a := t.Context(), library("a")
		addAsk(a.Server, func(context.Context) {})
		h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: a, Protocol: era, Shared: true}}})
		ann, bob := connect(t, h, answering(t, "ann", func(context.Context) {})), connect(t, h, &host.SessionOptions{User: "bob", Policy: session.Policy{Deny: []string{"ask"}}})
		wantText(t, ann.Call(ctx, "a:ask", text{Text: "ann"}), "accept ann")
		wantNames(t, bob, "a:log")

		annHears, bobHears := ann.Events(ctx), bob.Events(ctx)
		ann.Call(ctx, "a:log", nil)
		synctest.Wait()
		wantEqual(t, "bob's logs", len(pending(bobHears, session.Log)), 0)
		updates := func() [2]int {
			a.ResourceUpdated("a://own")
			time.Sleep(time.Second)
			return [2]int{len(pending(annHears, session.ResourceUpdated)), len(pending(bobHears, session.ResourceUpdated))}
		}
		check(ann.Subscribe(ctx, "a", "a://own"))
		wantEqual(t, "updates", updates(), [2]int{1, 0})
		check(bob.Subscribe(ctx, "a", "a://own"))
		ann.Close()
		wantEqual(t, "updates after the first has left", updates(), [2]int{0, 1})

		if _, err := h.Connect(ctx, &host.SessionOptions{Credentials: map[string]host.Credentials{"a": {Token: "t"}}}); err == nil {
			t.Error("a shared server took a user's credentials")
		}
	})
}

func TestRootsAndPrivateResultsAreEachUsersOwn(t *testing.T) {
	srv := server.New(server.Options{Name: "a", CacheTTL: time.Hour})
	var reads atomic.Int32
	check(srv.AddResource(mcp.Resource{Name: "n", URI: "a://n"}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: fmt.Sprint(reads.Add(1))}}}, nil
	}))
	check(server.AddTool(srv, mcp.Tool{Name: "roots"}, firstRoot))
	h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: srv, Shared: true}}})
	for _, user := range []string{"1", "2"} {
		dir := t.TempDir()
		s := connect(t, h, &host.SessionOptions{User: user, Handlers: client.Handlers{Roots: must(roots.New(dir)).Handler()}})
		wantText(t, s.Call(t.Context(), "a:roots", nil), must(roots.URI(dir)))
		for range 2 {
			wantEqual(t, "the read that the user sees", must(s.ReadResource(t.Context(), "a", "a://n")).Contents[0].Text, user)
		}
	}
}

func TestEachUserHasOwnProcessAndSecrets(t *testing.T) {
	h := newHost(t, host.Options{Servers: []host.Server{child("a", "plain")}})
	for _, token := range []string{"first", "second", ""} {
		opts := &host.SessionOptions{}
		if token != "" {
			opts.Credentials = map[string]host.Credentials{"a": {Env: map[string]string{"TOKEN": token}}}
		}
		wantText(t, connect(t, h, opts).Call(t.Context(), "a:token", nil), token)
	}
	if _, err := h.Connect(t.Context(), &host.SessionOptions{Credentials: map[string]host.Credentials{"typo": {}}}); !errors.Is(err, session.ErrUnknownServer) {
		t.Fatal(err)
	}
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// idleSessionCost opens n Sessions on ten shared servers of 100 tools each, uses
// each once, and returns the bytes and goroutines that one keeps.
func idleSessionCost(tb testing.TB, n int) (bytes, goroutines float64) {
	opts := host.Options{Policy: session.Policy{Deny: []string{"t7"}}}
	for i := range 10 {
		opts.Servers = append(opts.Servers, host.Server{Name: fmt.Sprint("s", i), InProcess: manyTools("s", 100), Shared: true})
	}
	h := newHost(tb, opts)
	defer h.Close()
	use := func(user int) {
		s := connect(tb, h, &host.SessionOptions{User: fmt.Sprint(user)})
		wantText(tb, s.Call(tb.Context(), "s1:t1", nil), "s:t1")
		if len(must(s.Search(tb.Context(), "thing", 1))) != 1 {
			tb.Fatal("the search found nothing")
		}
	}
	use(0)
	before, running := heapInUse(), runtime.NumGoroutine()
	for i := range n {
		use(i)
	}
	return (heapInUse() - before) / float64(n), float64(runtime.NumGoroutine()-running) / float64(n)
}

func TestIdleSessionIsSmall(t *testing.T) {
	if bytes, goroutines := idleSessionCost(t, 200); bytes > 32<<10 || goroutines > 0.1 {
		t.Fatalf("a Session keeps %.0f bytes and %.2f goroutines", bytes, goroutines)
	}
}

func TestUsersWithOwnConnectionsShareEqualCatalogues(t *testing.T) {
	h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}})
	schemaOf := func(user string) *byte {
		return &must(connect(t, h, &host.SessionOptions{User: user}).Tool("a:echo")).InputSchema[0]
	}
	wantEqual(t, "where the schema is kept", schemaOf("ann"), schemaOf("bob"))
}
