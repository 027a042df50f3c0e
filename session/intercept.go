package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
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

func (s *Session) intercept(ctx context.Context, r *call.Record, rest call.Next) client.Result {
	next := Invoker(func(ctx context.Context, c *Call) client.Result { return rest(ctx, c.Arguments, c.Options) })
	for _, interceptor := range slices.Backward(s.opts.Interceptors) {
		next = interceptor.around(next, r.Name)
	}
	return next(ctx, &Call{User: s.opts.User, Tool: toolOf(r.Target), Arguments: r.Arguments, Options: slices.Clip(r.Options)})
}

func (i Interceptor) around(next Invoker, tool string) Invoker {
	return func(ctx context.Context, c *Call) (r client.Result) {
		defer func() {
			if p := recover(); p != nil {
				r = client.Failed(fmt.Errorf("an interceptor of %q panicked: %v", tool, p))
			}
		}()
		if r = i(ctx, c, next); r.Outcome == (client.Result{}).Outcome {
			r = client.Failed(fmt.Errorf("an interceptor of %q returned no outcome", tool))
		}
		return r
	}
}
