package call

import (
	"context"
	"encoding/json"
	"sync/atomic"
)

// A Proposal is a call as it is about to be sent: the interceptors have had
// their say, and the arguments fit the tool's schema.
type Proposal struct {
	Tool          string // qualified
	Arguments     json.RawMessage
	NeedsApproval bool // by the Session's policy

	// Pin has args sent in place of Arguments, and the gate's answer count for them.
	// It is for what the interceptors made of this call before a suspension, and a
	// person approved: one that stamps each call never makes the same again. It must
	// be called before the gate returns. The pinned arguments are validated too.
	Pin func(args json.RawMessage)
}

// A Gate is the caller's own say at the approve step, whether or not policy asks
// for approval. An error ends the call unsent, as [client.Failed] of that error.
// Otherwise approved says whether a person has approved exactly this proposal. If
// not, and policy asks for approval, the Session's Approver is asked next.
//
// It runs on the call's goroutine, with no slot held and the call's clock
// stopped. It is not reached by a call that ends earlier, and is reached again
// when an interceptor retries with other arguments, or when policy comes to ask
// for an approval that the call lacks.
type Gate func(ctx context.Context, p Proposal) (approved bool, err error)

type gateKey struct{}

// WithGate returns a context whose next call through a Session passes gate. The
// calls that its interceptors and handlers make in turn do not.
func WithGate(ctx context.Context, gate Gate) context.Context {
	once := new(atomic.Pointer[Gate])
	once.Store(&gate)
	return context.WithValue(ctx, gateKey{}, once)
}

// takeGate returns the gate of ctx, to the first who asks.
func takeGate(ctx context.Context) Gate {
	if once, ok := ctx.Value(gateKey{}).(*atomic.Pointer[Gate]); ok {
		if gate := once.Swap(nil); gate != nil {
			return *gate
		}
	}
	return nil
}
