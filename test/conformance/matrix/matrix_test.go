// Package matrix runs our client against our server, for each behaviour of each
// revision, over stdio and over that revision's own HTTP transport. It keeps the
// first table of docs/conformance.md true.
package matrix

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
)

const childVariable = "MATRIX_TEST_REVISION"

var versions = []string{mcp.Protocol20241105, mcp.Protocol20250326, mcp.Protocol20250618, mcp.Protocol20251125, mcp.Protocol20260728}

func TestMain(m *testing.M) {
	version := os.Getenv(childVariable)
	if version == "" {
		goleak.VerifyTestMain(m)
		return
	}
	srv, err := newServer(version)
	if err == nil {
		err = srv.ServeStdio(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestMatrix(t *testing.T) {
	for _, version := range versions {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(version+"/"+transport, func(t *testing.T) {
				t.Parallel()
				p := connect(t, version, transport)
				for _, b := range behaviours {
					if slices.Contains(b.versions, version) {
						t.Run(b.name, func(t *testing.T) { b.check(probe{p, t}) })
					}
				}
			})
		}
	}
}

func TestTheTableSaysWhatIsTested(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "conformance.md"))
	if err != nil {
		t.Fatal(err)
	}
	table := "|---|---|---|---|---|---|\n"
	for _, b := range behaviours {
		table += "| " + b.name + " |"
		for _, version := range versions {
			if slices.Contains(b.versions, version) {
				table += " tested |"
			} else {
				table += " – |"
			}
		}
		table += "\n"
	}
	if !strings.Contains(strings.ReplaceAll(string(page), "\r", ""), table+"\n") {
		t.Errorf("the page lacks this table:\n%s", table)
	}
}

// pair is a client and the server at its other end.
type pair struct {
	*client.Client
	ctx     context.Context
	version string
	roots   *roots.Set
	events  chan client.Event
}

// patient returns a context that ends only if a test hangs.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, version, transport string) *pair {
	ctx := patient(t)
	set, err := roots.New("work")
	if err != nil {
		t.Fatal(err)
	}
	p := &pair{ctx: ctx, version: version, roots: set, events: make(chan client.Event, 100)}
	// The wait for the probe also bounds the wait for a subscription, which the checks rely on.
	opts := &client.Options{Handlers: handlers(set), OnEvent: func(e client.Event) { p.events <- e }, Limits: client.Limits{Probe: time.Minute}}
	if p.Client, err = client.Connect(ctx, serve(t, version, transport), opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func serve(t *testing.T, version, transport string) client.Endpoint {
	if transport == "stdio" {
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		return client.Endpoint{Command: self, Env: map[string]string{childVariable: version}}
	}
	srv, err := newServer(version)
	if err != nil {
		t.Fatal(err)
	}
	web := httptest.NewServer(srv.Handler())
	t.Cleanup(func() {
		_ = srv.Close()
		web.Close()
	})
	if version == mcp.Protocol20241105 {
		return client.Endpoint{URL: web.URL, Transport: client.SSE}
	}
	return client.Endpoint{URL: web.URL, Transport: client.StreamableHTTP}
}

func handlers(set *roots.Set) client.Handlers {
	return client.Handlers{
		Roots: set.Handler(),
		Sampling: sampling.Handler{Tools: true, Sample: func(_ context.Context, r *sampling.Request) (*mcp.CreateMessageResult, error) {
			block := mcp.Text("re: " + r.Params.Messages[0].Content[0].Text)
			if len(r.Params.Tools) > 0 {
				block = mcp.Content{Type: mcp.ContentToolUse, ID: "1", Name: r.Params.Tools[0].Name, Input: []byte("{}")}
			}
			return &mcp.CreateMessageResult{Model: "m", Content: mcp.SamplingContent{block}}, nil
		}},
		Elicitation: elicitation.Handler{
			Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) {
				return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{"name": "ada"}}, nil
			},
			Link: func(context.Context, *elicitation.Link) (elicitation.Action, error) { return elicitation.Accept, nil },
		},
	}
}

// probe is a pair within the test of one behaviour.
type probe struct {
	*pair
	t *testing.T
}

func (p probe) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p probe) same(got, want string) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("got %q, want %q", got, want)
	}
}

func (p probe) call(tool, want string, opts ...client.CallOption) {
	p.t.Helper()
	r := p.Call(p.ctx, tool, nil, opts...)
	p.must(r.Err)
	p.same(r.Text(), want)
}

func (p probe) read(uri string, opts ...client.CallOption) string {
	p.t.Helper()
	r, err := p.ReadResource(p.ctx, uri, opts...)
	p.must(err)
	return r.Contents[0].Text
}

func (p probe) await(kind client.EventKind) client.Event {
	p.t.Helper()
	for {
		select {
		case e := <-p.events:
			if e.Kind == kind {
				return e
			}
		case <-p.ctx.Done():
			p.must(errors.New("the event did not come"))
		}
	}
}

func collect[T any](p probe, list iter.Seq2[T, error]) (all []T) {
	p.t.Helper()
	for item, err := range list {
		p.must(err)
		all = append(all, item)
	}
	return all
}
