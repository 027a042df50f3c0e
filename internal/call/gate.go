package call

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

// A Proposal is a call as it is about to be sent: the interceptors have had
// their say, and the arguments fit the tool's schema.
type Proposal struct {
	Tool          string // qualified
	Arguments     json.RawMessage
	NeedsApproval bool // by the Session's policy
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

// TakeGate returns the gate of ctx, to the first who asks.
func TakeGate(ctx context.Context) Gate {
	if once, ok := ctx.Value(gateKey{}).(*atomic.Pointer[Gate]); ok {
		if gate := once.Swap(nil); gate != nil {
			return *gate
		}
	}
	return nil
}

// SameArguments reports whether an approval of a holds for b: they differ at most
// in spacing, escapes and the order of keys.
func SameArguments(a, b json.RawMessage) bool {
	if len(a) == 0 || len(b) == 0 || bytes.Equal(a, b) {
		return len(a) > 0 && len(b) > 0
	}
	var trees [2]any
	for i, data := range [][]byte{a, b} {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		// Of a key that comes twice, a person may read one value and a server the other.
		if !jsontext.Value(data).IsValid() || dec.Decode(&trees[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(trees[0], trees[1])
}
