package session

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// A Call is a tool call on its way to a server.
type Call struct {
	User string
	Tool Tool
	// Arguments is a JSON object. An interceptor may replace it, but must not
	// write into it.
	Arguments json.RawMessage
	// Options are the caller's. An interceptor may append to them, for example
	// [client.WithMeta] to carry a trace.
	Options []client.CallOption
}

// An Invoker takes a call the rest of its way.
type Invoker func(ctx context.Context, call *Call) client.Result

// An Interceptor wraps calls. It may change the context, the arguments and the
// options, and call next any number of times. It cannot redirect the call to
// another tool or get past policy: withheld tools never reach it, and approval
// is asked after it, for the arguments that will be sent. A panic in it fails
// that one call.
type Interceptor func(ctx context.Context, call *Call, next Invoker) client.Result

// intercept runs a call through the chain. Each time that it gets to the end is
// a delivery of its own, made from first; the last one is returned.
func intercept(ctx context.Context, call Call, chain []Interceptor, first *delivery) (client.Result, *delivery) {
	var last atomic.Pointer[delivery]
	var mayHaveRun atomic.Bool
	handle := ctx.Value(clientcore.HandleKey{}) // an interceptor's own calls are not the Handle's
	next := Invoker(func(ctx context.Context, call *Call) client.Result {
		d := *first
		if before := last.Load(); before != nil {
			d.approved = before.approved // a retry does not ask the person again
		}
		r := d.send(context.WithValue(ctx, clientcore.HandleKey{}, handle), call)
		last.Store(&d)
		if r.MayHaveRun || r.Value != nil {
			mayHaveRun.Store(true)
		}
		return r
	})
	for i := len(chain) - 1; i >= 0; i-- {
		interceptor, inner := chain[i], next
		next = func(ctx context.Context, call *Call) (r client.Result) {
			defer func() {
				if p := recover(); p != nil {
					r = client.Failed(fmt.Errorf("an interceptor of %q panicked: %v", first.name, p))
				}
			}()
			if r = interceptor(ctx, call, inner); r.Outcome == (client.Result{}).Outcome {
				r = client.Failed(fmt.Errorf("an interceptor of %q returned no outcome", first.name))
			}
			return r
		}
	}
	r := next(clientcore.WithoutHandle(ctx), &call)
	if r.Value == nil && mayHaveRun.Load() {
		r.MayHaveRun = true
	}
	return r, last.Load()
}
