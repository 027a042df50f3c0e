package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestNewRulesHoldForOpenSessions(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		s := r.serve(r.config(newEra), gateway.Options{Identify: byToken})
		ada, bob := s.connect("ada+finance", revision, elicitation.Handler{}), s.connect("bob", revision, elicitation.Handler{})
		connection := bob.call("up__connection", nil)
		r.want(bob.call("up__pay", args{"amount": 1}), "ok paid")

		r.must(s.Reload(narrowed(r.config(newEra), thrifty...), nil))
		r.want(bob.call("up__pay", args{"amount": 1}), "tool_error", "deny list")
		r.wantNot(bob.tools(), "up__pay")
		r.equal(bob.call("up__connection", nil), connection)
		r.want(ada.call("up__pay", args{"amount": 1}), "ok paid")
		// Ada's Session is her wider token's, and a narrower one now gets another.
		r.want(s.connect("ada", revision, elicitation.Handler{}).call("up__pay", args{"amount": 1}), "tool_error", "deny list")

		r.must(s.Reload(narrowed(r.config(newEra), thrifty[0]), nil))
		r.equal(s.hello("bob").status, 403)
	})
}

func TestACallOutlivesItsServersDefinition(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		config := r.config(revision)
		config.Drain = time.Hour
		s := r.serve(config, gateway.Options{})
		ada := s.as("ada", revision)
		said := make(chan string)
		go func() { said <- ada.call("up__wait", args{"text": "long"}) }()
		receive(r, r.up.begun)

		next := newUpstream(r, server.Options{})
		config.Servers = []host.Server{{Name: "up", InProcess: next.Server}}
		r.must(s.Reload(config, nil))
		r.want(ada.call("up__pay", args{"amount": 7}), "ok paid")
		r.equal(next.paid.String(), `{"amount":7}`)

		config.Servers = nil
		r.must(s.Reload(config, nil))
		r.wantNot(ada.tools(), "up__")
		close(r.up.release)
		r.equal(receive(r, said), "ok released long")
		r.eventually(func() bool { return len(r.up.Conns())+len(next.Conns()) == 0 })
	})
}

func TestASubscriptionOutlivesItsServersDefinition(t *testing.T) {
	acrossEras(t, func(r *rig, revision, upstream string) {
		const uri = "note://today"
		withNote := func() (*server.Server, host.Options) {
			up := newUpstream(r, server.Options{}).Server
			r.must(up.AddResource(mcp.Resource{URI: uri, Name: "today"}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{}, nil
			}))
			return up, host.Options{Servers: []host.Server{{Name: "up", InProcess: up, Protocol: upstream}}}
		}
		_, config := withNote()
		s := r.serve(config, gateway.Options{})
		var updated atomic.Bool
		ada, err := s.dial(r.idp.Token("ada", nil), revision, client.Options{OnEvent: func(e client.Event) {
			if e.Kind == client.ResourceUpdated {
				updated.Store(true)
			}
		}})
		r.must(err)
		r.must(ada.Subscribe(r.ctx, uri))

		next, config := withNote()
		r.must(s.Reload(config, nil))
		r.eventually(func() bool { next.ResourceUpdated(uri); return updated.Load() })
	})
}

func TestABadReloadChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Tokens: []string{"old"}})
	operator, fresh := s.connect("old", newEra, elicitation.Handler{}), []string{"new"}
	for want, config := range map[string]host.Options{
		"pattern":        {Policy: session.Policy{Deny: []string{`\`}}},
		"exactly one of": {Servers: []host.Server{{Name: "up"}}},
		"is not set":     {Servers: []host.Server{{Name: "up", Err: errors.New("TOKEN is not set")}}},
	} {
		r.want(fmt.Sprint(s.Reload(config, fresh)), want)
	}
	r.want(fmt.Sprint(s.Reload(narrowed(host.Options{}, host.UserPolicy{Policy: session.Policy{Deny: []string{`\`}}}), fresh)), "user policy 1")
	r.equal(operator.call("up__echo", args{"text": "still"}), "ok still")
	r.equal(s.hello("new").status, 401)

	// A server that does not come up is no fault of the file's.
	r.must(s.Reload(host.Options{Servers: []host.Server{{Name: "up", Command: "no-such-program", Required: true}}}, fresh))
	r.equal([]int{s.hello("old").status, s.hello("new").status}, []int{401, 200})
}

func TestShutdownWaitsForEveryUserAndStream(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Identify: byToken})
	stream, err := client.Connect(r.ctx, client.Endpoint{InProcess: s.Gateway}, nil)
	r.must(err)
	defer stream.Close()
	said := make(chan string, 3)
	for _, g := range []*guest{{stream, r}, s.connect("ada", oldEra, elicitation.Handler{}), s.connect("bob", newEra, elicitation.Handler{})} {
		go func() { said <- g.call("up__wait", nil) }()
		receive(r, r.up.begun)
	}
	done := make(chan error)
	go func() { done <- s.Shutdown(r.ctx) }()
	r.eventually(func() bool { return s.hello("ada").status == 503 })
	r.want(s.hello("eve").String(), "503 ", "shutting down")
	close(r.up.release)
	for range 3 {
		r.want(receive(r, said), "ok released")
	}
	r.must(receive(r, done))
	r.eventually(func() bool { return len(r.up.Conns()) == 0 })
}
