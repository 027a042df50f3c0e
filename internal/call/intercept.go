package call

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// intercept runs the call through the interceptors. Each time that it gets to their
// end, a copy of it goes the rest of the way, perhaps on another goroutine.
func (r *Record) intercept(ctx context.Context) client.Result {
	r.claimApproval(ctx)
	ctx, unbind := r.Member.Bind(ctx)
	defer unbind()
	handle := ctx.Value(clientcore.HandleKey{}) // an interceptor's own calls are not the Handle's
	first := *r
	first.intercepted = true
	var last atomic.Pointer[Record]
	var mayHaveRun atomic.Bool

	next := func(ctx context.Context, args json.RawMessage, opts []client.CallOption) client.Result {
		rest := first
		rest.Member.Begin()
		if before := last.Load(); before != nil {
			rest.consent = before.consent // a retry does not ask the person again
		}
		rest.fill(args, opts)
		result := rest.run(context.WithValue(ctx, clientcore.HandleKey{}, handle))
		rest.setMember(nil)
		last.Store(&rest)
		if result.MayHaveRun || result.Value != nil {
			mayHaveRun.Store(true)
		}
		return result
	}
	result := r.owner.Intercept(clientcore.WithoutHandle(ctx), r, next)

	if rest := last.Load(); rest != nil {
		r.Arguments, r.Approved = rest.Arguments, rest.Approved // for the audit
	}
	if result.Value == nil && (mayHaveRun.Load() || result.Err != nil && r.request.ResumesTask()) {
		result.MayHaveRun = true
	}
	return result
}
