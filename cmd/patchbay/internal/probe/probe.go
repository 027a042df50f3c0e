// Package probe checks a deployed endpoint from outside: who gets in, which tools
// it has, and whether one of them works.
package probe

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// The pauses between tries of an endpoint that is not serving.
const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// Options say what to check.
type Options struct {
	URL, Token string
	Routes     []Route
	Lock       *session.Pins // nil skips the check of the tools
	Tool       string        // empty skips the call
	Arguments  json.RawMessage
	// Harmless vouches for a Tool that the server does not mark read-only.
	Harmless bool
	Info     mcp.Implementation
	Logger   *slog.Logger
	// OnRetry is told of each check that is about to be tried again.
	OnRetry func(Check)
}

// Route is one way to reach the endpoint.
type Route struct {
	Transport client.Transport
	Protocol  string // empty detects it
}

// State is what a check met.
type State string

// The states.
const (
	Refused    State = "refused"     // 401 or 403
	Open       State = "open"        // a JSON-RPC answer
	NotServing State = "not_serving" // no connection, no reply, a 5xx, or a 2xx that is not JSON-RPC
	OK         State = "ok"
	Failed     State = "failed"
	Skipped    State = "skipped"
)

// Check is the outcome of one check on one route.
type Check struct {
	Transport client.Transport `json:"transport"`
	Protocol  string           `json:"protocol,omitzero"`
	Name      string           `json:"name"`
	State     State            `json:"state"`
	Passed    bool             `json:"passed"`
	Detail    string           `json:"detail,omitzero"`
}

// Run makes every check on every route, and returns them in order. While the
// endpoint is not serving it starts a route over, until ctx ends, so that all of a
// route's checks are of the same deployment. Nothing else is tried twice.
func Run(ctx context.Context, opts Options) []Check {
	p := &prober{Options: opts}
	var all []Check
	for _, route := range opts.Routes {
		checks := p.round(ctx, route)
		for pause := firstPause; worthRetrying(checks) && ctx.Err() == nil; pause = min(2*pause, longestPause) {
			opts.OnRetry(checks[len(checks)-1])
			select {
			case <-ctx.Done():
			case <-time.After(pause):
				// A round that the deadline cut short says less than the one before it.
				if again := p.round(ctx, route); !expired(ctx) || !worthRetrying(again) {
					checks = again
				}
			}
		}
		if all = append(all, checks...); checks[len(checks)-1].State == NotServing && ctx.Err() != nil {
			break
		}
	}
	return all
}

// expired also knows of a deadline whose timer has yet to fire.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// worthRetrying reports whether all that is wrong is that the endpoint is not serving.
func worthRetrying(checks []Check) bool { return Verdict(checks) == NotServing }

// Verdict returns OK if no check went wrong, or else the state of the first that
// did. NotServing counts only if nothing else went wrong.
func Verdict(checks []Check) State {
	verdict := OK
	for _, c := range checks {
		switch {
		case c.State == NotServing:
			verdict = NotServing
		case !c.Passed && c.State != Skipped:
			return c.State
		}
	}
	return verdict
}

// A finding is a state with its evidence.
type finding struct {
	state  State
	detail string
}

type prober struct {
	Options
	// pinnedProtocol is the revision of the first route that listed the tools.
	pinnedProtocol string
}

// round makes a route's checks once, as far as the endpoint lets it.
func (p *prober) round(ctx context.Context, route Route) (checks []Check) {
	protocol := route.Protocol
	add := func(name string, want State, f finding) (serving bool) {
		detail := strings.ReplaceAll(f.detail, p.Token, "[redacted]")
		checks = append(checks, Check{route.Transport, protocol, name, f.state, f.state == want, detail})
		return f.state != NotServing
	}
	if !add("no-token", Refused, p.knock(ctx, route, "")) || !add("wrong-token", Refused, p.knock(ctx, route, wrongToken(p.Token))) {
		return checks
	}
	v, entry := p.enter(ctx, route)
	if v == nil {
		add("token", OK, entry)
		return checks
	}
	defer v.host.Close()
	protocol = v.protocol
	if add("token", OK, entry) && add("tools", OK, p.checkTools(v)) {
		add("call", OK, p.checkCall(ctx, v))
	}
	return checks
}
