// Package call takes a tool call from a Session's caller to a server and back.
//
// A [Record] is all that a call is, and [Record.run] is its whole way. Every call
// goes that way. A plain one is fast because each step that it does not need
// returns at once.
package call

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/upstream"
)

// A Record is one call. One goroutine has it at a time: where an interceptor passes
// a call on, the rest of the way is gone by a copy.
type Record struct {
	// Name is the tool's name as the caller gave it, and once the tool has been found
	// its qualified name.
	Name string
	Target
	// Arguments is a JSON object: the caller's, and later the one that is sent.
	Arguments json.RawMessage
	// Options are the caller's, and later those that the interceptors left.
	Options []client.CallOption
	// Approved says that policy asked for approval, and that it was given.
	Approved bool

	owner       *Owner
	generation  uint64 // of the owner, when Target was looked up
	refusal     error  // why the tool cannot be called, as of that moment
	malformed   error  // why there are no Arguments
	intercepted bool   // it is a copy, which has been through the interceptors
	consent     consent
	announced   bool

	request clientcore.CallOptions // what is sent, with the call's clock
	conn    *upstream.Conn         // of the latest attempt
	attempts
}

// run is the whole way of a call.
func (r *Record) run(ctx context.Context) (result client.Result) {
	defer r.audit(ctx, r.began(), &result)
	for {
		if err := r.resolve(ctx); err != nil {
			return r.failed(err)
		}
		if r.owner.Intercept != nil && !r.intercepted {
			return r.intercept(ctx) // the last interceptor runs a copy of r
		}
		if err := r.validate(ctx); err != nil {
			return r.failed(err)
		}
		if err := r.approve(ctx); err != nil {
			return r.failed(err)
		}
		if err := r.announce(ctx); err != nil {
			return r.failed(err)
		}
		if err := r.waitForSlot(ctx); err != nil {
			return r.failed(err)
		}
		if !r.stillAllowed() { // the policy or the tool changed while it waited
			r.giveBack()
			continue
		}
		if result = r.send(ctx); !r.sendAgain(ctx, &result) {
			return result
		}
	}
}

// began returns the time, if the audit needs it.
func (r *Record) began() time.Time {
	if r.owner.Audit == nil {
		return time.Time{}
	}
	return time.Now()
}

// announce records the call before it is first sent, if the audit is strict.
func (r *Record) announce(ctx context.Context) error {
	if r.owner.Announce == nil || r.announced {
		return nil
	}
	r.announced = true
	return r.owner.Announce(ctx, r)
}

// audit records how the call ended, once for all that its interceptors tried.
func (r *Record) audit(ctx context.Context, began time.Time, result *client.Result) {
	if r.owner.Audit != nil && !r.intercepted {
		r.owner.Audit(ctx, r, *result, time.Since(began))
	}
}

// wait runs a wait on the call's clock. It also ends if the server is removed.
func (r *Record) wait(ctx context.Context, wait func(context.Context) error) error {
	ctx, unbind := r.Member.Bind(ctx)
	defer unbind()
	return r.request.Wait(ctx, r.limit(), wait)
}

// limit returns the time that the call has in all.
func (r *Record) limit() time.Duration {
	return cmp.Or(r.request.Total, r.Member.Limits().Call, clientcore.DefaultCall)
}

// fault names the server and the tool in err, as the client does.
func (r *Record) fault(err error) error {
	return fmt.Errorf("server %q: tool %q: %w", r.Tool.Server, r.Tool.Name, err)
}
