package thread

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A call that needs a login is the Agent's to put aside. This file deals with a
// server that shows not even its tools without one, so that no call would come.

// loginLink returns "" for a server that the user cannot log in to, such as a
// shared one or one without a redirect URL. It then counts as down.
func (t *Threads) loginLink(ctx context.Context, user, server string) string {
	link, _ := t.host.BeginLogin(ctx, user, server)
	return link
}

// loginFor returns the login that would mend err, if there is one.
func (t *Threads) loginFor(ctx context.Context, user string, err error, declined []string) []question {
	server, needed := call.NeedsLogin(err)
	if !needed || slices.Contains(declined, server) {
		return nil
	}
	return t.login(ctx, user, server)
}

func (t *Threads) login(ctx context.Context, user, server string) []question {
	q := question{ID: "login-" + rand.Text()[:10], Server: server, Login: true, Params: &mcp.ElicitParams{
		Mode: mcp.ElicitURL, URL: t.loginLink(ctx, user, server), Message: fmt.Sprintf("Log in to %s to go on.", server),
	}}
	if _, err := q.public(); err != nil {
		return nil
	}
	return []question{q}
}

// missingLogins reconnects the servers that lacked a login, which may have been
// made on another replica since. Before a turn's first step it returns those
// logins without which the model would not see a server at all.
func (t *Threads) missingLogins(ctx context.Context, s *session.Session, turn *state.Turn, declined []string) (logins []question) {
	hidden := func(st session.Status) bool {
		return st.State == session.NeedsLogin && st.Tools == 0 && !st.Shared && !slices.Contains(declined, st.Name)
	}
	_, _ = s.Tools(ctx) // starts a lazy server whose tools are unknown; the Agent reports a failure
	for _, st := range s.Status() {
		if hidden(st) {
			_ = s.Restart(ctx, st.Name) // the outcome is in the status
		}
	}
	for _, st := range s.Status() {
		if hidden(st) && turn.Steps == 0 {
			logins = append(logins, t.login(ctx, s.User(), st.Name)...)
		}
	}
	return logins
}
