package tool

import (
	"context"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/session"
)

// served is a tool of one of the Session's servers.
type served struct {
	session *session.Session
	tool    session.Tool
}

func (s *served) Definition() Definition { return Definition{Tool: s.tool, Guarded: true} }

func (s *served) Run(ctx context.Context, c *Call) client.Result {
	ctx = call.WithGate(context.WithValue(ctx, canWaitKey{}, c.CanWait), c.Host.Confirm)
	return s.session.Call(ctx, s.tool.QualifiedName, c.Arguments, client.WithProgress(c.Host.Progress), client.WithResume(c.Checkpoint))
}

type canWaitKey struct{}

// CanWait reports whether ctx is that of a server's call in a turn that can be
// suspended. A call that a Go function makes by itself never is.
func CanWait(ctx context.Context) bool { return ctx.Value(canWaitKey{}) == true }

// unlisted is a name that points at a server which is down, and so has not said
// what tools it has.
type unlisted struct {
	catalog toolview.Catalog
	name    string
}

func (u *unlisted) Definition() Definition {
	return Definition{Tool: session.Tool{QualifiedName: u.name}, Guarded: true, Quiet: true}
}

// Run makes the call, which tries the server again and says why it is down. If
// the server is back, the model must call anew: this call was never judged.
func (u *unlisted) Run(ctx context.Context, c *Call) client.Result {
	ctx = call.WithGate(ctx, func(context.Context, call.Proposal) (bool, error) {
		if _, err := u.catalog.Lookup(u.name); err != nil {
			return false, err
		}
		return false, fmt.Errorf("%w: its server was down and has just come back, so call it again", client.ErrRefused)
	})
	return u.catalog.Session.Call(ctx, u.name, c.Arguments)
}
