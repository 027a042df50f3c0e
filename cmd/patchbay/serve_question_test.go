package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

const interviewed = "ok accept:ann/first ann/colour file:///ann"

func TestServeRelaysQuestions(t *testing.T) {
	acrossEras(t, func(r *rig, gateway client.Endpoint, revision string) {
		g := r.connect(gateway, revision, answering("ann"))
		r.want(g.say("interview", ""), interviewed)
		r.want(show(g.ReadResource(r.ctx, "note://day/ask")), "accept:ann/read")
		r.want(show(g.GetPrompt(r.ctx, "up__greet", nil)), "accept:ann/prompt")

		// A connection or a session tells one client, so its concurrent questions are all its own.
		if gateway.Command != "" || revision == oldEra {
			other := g.Start(r.ctx, "up__meet", upstreamArgs{"a"})
			r.want(g.say("meet", "b"), "ok accept:ann/b")
			r.want(told(other.Wait(r.ctx)), "ok accept:ann/a")
		}
	})
}

func TestServeAsksNoClientThatCannotAnswer(t *testing.T) {
	acrossEras(t, func(r *rig, gateway client.Endpoint, revision string) {
		got := r.connect(gateway, revision, client.Handlers{}).say("ask", "q")
		r.want(got, "_error", "elicitation")
	})
}

func TestServeKeepsClientsApart(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{oldEra, newEra} {
		// An older upstream on stdio does not say whose a question is.
		for upstream, want := range map[string][2]string{newEra: {"ok accept:ann/a", "ok accept:bob/b"}, oldEra: {"ok decline:", "ok decline:"}} {
			t.Run(revision+" to "+upstream, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, upstream)
				gateway := r.serve().Endpoint
				ann, bob := r.connect(gateway, revision, answering("ann")), r.connect(gateway, revision, answering("bob"))
				first := ann.Start(r.ctx, "up__meet", upstreamArgs{"a"})
				r.want(bob.say("meet", "b"), want[1])
				r.want(told(first.Wait(r.ctx)), want[0])

				// Ann hears neither Bob's log nor his resource, though she has a call open.
				r.must(errors.Join(ann.SetLogLevel(r.ctx, mcp.LogDebug), ann.Subscribe(r.ctx, "note://day/ann"),
					bob.Subscribe(r.ctx, "note://day/ann"), bob.Subscribe(r.ctx, "note://day/bob")))
				open := ann.begin("over")
				bob.say("log", "private")
				bob.say("touch", "note://day/bob")
				bob.expect(client.ResourceUpdated)
				r.must(bob.Unsubscribe(r.ctx, "note://day/ann")) // which must not end hers
				bob.say("note", "over")
				open.Wait(r.ctx)
				bob.say("touch", "note://day/ann")
				if e := receive(r, ann.events); e.URI != "note://day/ann" {
					t.Errorf("Ann got %+v", e)
				}
			})
		}
	}
}

func TestServeTellsUpstreamsOfRoots(t *testing.T) {
	t.Parallel()
	r := newRig(t, oldEra)
	r.want(r.connect(r.stdio(), oldEra, answering("ann")).say("await", `told of {"roots":[{"uri":"file:///ann"}]}`), "ok ")

	// Over HTTP they hold for a call. The upstream hears of that, and asks again.
	gateway := r.serve().Endpoint
	r.want(r.connect(gateway, newEra, answering("ann")).say("interview", ""), interviewed)
	r.want(r.connect(gateway, newEra, client.Handlers{}).say("await", "told"), "ok ")
}

func TestServeKeepsTheOperatorsRoots(t *testing.T) {
	t.Parallel()
	for _, era := range []string{oldEra, newEra} {
		r := newRig(t, era, `"roots":["."]`)
		got := r.connect(r.stdio(), newEra, answering("ann")).say("interview", "")
		r.want(got, "ann/colour file:///", t.Name())
	}
}

// hesitate starts a call that asks, and returns it at the question.
func hesitate(r *rig, g *guest, text string) *client.Checkpoint {
	r.Helper()
	handlers := answering("")
	handlers.Elicitation.Form = func(context.Context, *elicitation.Form) (elicitation.Answer, error) {
		return elicitation.Answer{}, client.ErrSuspend
	}
	result := g.Call(r.ctx, "up__ask", upstreamArgs{text}, client.WithHandlers(&handlers))
	suspended, ok := errors.AsType[*client.Suspended](result.Err)
	if !ok {
		r.Fatal(told(result))
	}
	return suspended.Checkpoint
}

func TestServeBoundsParkedCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, oldEra)
	g := r.connect(r.stdio("--max-waiting", "1"), newEra, answering("ann"))
	parked := hesitate(r, g, "one")
	r.want(g.say("ask", "two"), "protocol_error", "over the limit on calls that wait for a client's answer (1)")
	r.want(g.say("await", "ended two"), "ok ")
	r.want(g.say("ask", "other", client.WithResume(parked)), "requestState cannot be used")
	r.want(g.say("ask", "one", client.WithResume(parked)), "ok accept:ann/one")
	r.want(g.say("ask", "one", client.WithResume(parked)), "no longer waits")

	g = r.connect(r.stdio("--input-timeout", "50ms"), newEra, answering("ann"))
	parked = hesitate(r, g, "late")
	r.want(g.say("await", "ended late"), "ok ")
	r.want(g.say("ask", "late", client.WithResume(parked)), "protocol_error", "-32602")
}

// balance spreads the rounds of calls over gateways in turn, and tells where they went.
func balance(r *rig, replicas ...*webGateway) (client.Endpoint, func() []int) {
	var mu sync.Mutex
	var rounds []int
	web := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(req *httputil.ProxyRequest) {
		mu.Lock()
		defer mu.Unlock()
		next := len(rounds) % len(replicas)
		if req.In.Header.Get("Mcp-Method") == mcp.MethodCallTool {
			rounds = append(rounds, next)
		}
		req.Out.URL, _ = url.Parse(replicas[next].URL) // the gateway printed it
	}})
	r.Cleanup(web.Close)
	return client.Endpoint{URL: web.URL}, func() []int {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(rounds)
	}
}

func TestServeReplicasTakeTurns(t *testing.T) {
	t.Parallel()
	u := newUpstream()
	web := httptest.NewServer(u.Handler())
	t.Cleanup(func() { u.Close(); web.Close() })
	r := newRigOf(t, `"up":{"url":"`+web.URL+`","required":true}`)
	stranger := r.serve()
	key := strings.Repeat("k", 32)
	second := r.serve("--state-key-file", r.file("key", key+"\n"))
	r.env["PATCHBAY_STATE_KEY"] = key
	first := r.serve()

	gateway, rounds := balance(r, first, second)
	r.want(r.connect(gateway, newEra, answering("ann")).say("interview", ""), interviewed)
	if got := rounds(); !slices.Equal(got, []int{0, 1, 0, 1}) {
		t.Errorf("the rounds went to %v", got)
	}

	// A replica with another key can take over only a call that has no state.
	gateway, _ = balance(r, first, stranger)
	g := r.connect(gateway, newEra, answering("ann"))
	r.want(g.say("ask", "q"), "ok accept:ann/q")
	r.want(g.say("interview", ""), "requestState cannot be used")

	// Nothing is lost with the replica that asked.
	parked := hesitate(r, r.connect(first.Endpoint, newEra, client.Handlers{}), "q")
	r.must(first.process.Kill())
	r.want(r.connect(second.Endpoint, newEra, answering("bob")).say("ask", "q", client.WithResume(parked)), "ok accept:bob/q")
}
