package session

import (
	"context"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
)

// Call calls a tool by qualified name or alias, and waits for its result. args
// is a struct, a map, raw JSON or nil.
//
// A call to a server that is idle or restarting waits for it. A call that a
// lost connection interrupted is sent again only if it never left, or if a
// trusted server marks the tool read-only or idempotent.
func (s *Session) Call(ctx context.Context, name string, args any, opts ...client.CallOption) client.Result {
	return s.calls.Call(ctx, name, args, opts)
}

// Start begins a call and returns at once. The arguments are encoded before it
// returns, so the caller may reuse them.
func (s *Session) Start(ctx context.Context, name string, args any, opts ...client.CallOption) *client.Handle {
	return s.calls.Start(ctx, name, args, opts)
}

// ownCalls gives the Session's calls the steps that its options ask for.
func (s *Session) ownCalls() {
	s.calls.Generation.Store(1)
	s.calls.Lookup = func(name string) (call.Target, error) { return s.table.Load().lookUp(name) }
	s.calls.Approve = s.approve
	if len(s.opts.Interceptors) > 0 {
		s.calls.Intercept = s.intercept
	}
	if s.opts.Audit.Logger != nil {
		s.calls.Audit = s.audit
	}
	if s.opts.Audit.Strict {
		s.calls.Announce = s.announce
	}
}
