package call

import (
	"context"
	"errors"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
)

// A call is sent at most maxSends times, and of those at most two may have run.
const (
	maxSends    = 4
	resendPause = 20 * time.Millisecond
)

// attempts is what has come of sending a call so far.
type attempts struct {
	lender     *upstream.Member // whose connection the latest attempt uses
	sends      int
	last       client.Result // of the latest that is to be repeated
	mayHaveRun bool          // one of those may have
	relisted   bool          // after the server refused the call's headers
}

// waitForSlot gets a place under the rate limit, a connection and one of its slots.
// The last two are held until giveBack.
func (r *Record) waitForSlot(ctx context.Context) (err error) {
	for r.lender = r.Member; ; {
		if r.conn = r.lender.TryAdmit(); r.conn == nil {
			err = r.wait(ctx, func(ctx context.Context) (err error) {
				r.conn, err = r.lender.Admit(ctx)
				return err
			})
		}
		if err != nil || r.conn.Core.TryReserve(&r.request.Request) {
			return err
		}
		bound, unbind := r.lender.Bind(ctx)
		err = r.conn.Core.Reserve(bound, &r.request.Request)
		unbind()
		if err == nil {
			return nil
		}
		r.giveBack()
		if err != r.conn.Core.Err() { //nolint:errorlint // only the end of this very connection
			return r.fault(err)
		}
		err = nil // it was never sent, so it waits for the next connection
	}
}

func (r *Record) giveBack() {
	r.conn.Core.Unreserve(&r.request.Request)
	r.lender.Release()
}

// send sends the call once, and checks what comes back.
func (r *Record) send(ctx context.Context) client.Result {
	m, request := r.Member, &r.request
	if m.Shared() { // its connection does not end with the Session
		var unbind func()
		ctx, unbind = m.Bind(ctx)
		defer unbind()
		if request.Responder == nil {
			m.Identity(request)
		}
	}
	request.Method, request.Name, request.Params, request.Tool = mcp.MethodCallTool, r.Tool.Name, r.Arguments, r.Tool.Def
	result := r.conn.Call(ctx, request.Name, request)
	r.giveBack()
	r.sends++
	if result.Value == nil {
		if result.Err = m.Observe(ctx, r.conn, result.Err); errors.Is(result.Err, client.ErrDisconnected) {
			result.Outcome = client.ProtocolError // even if the host closed it, for hanging
		}
		return result
	}
	_ = m.Observe(ctx, r.conn, nil)
	if result.Outcome == client.OK {
		if err := r.checkOutput(ctx, result.Value.StructuredContent); err != nil {
			result.Outcome, result.Err = client.ProtocolError, err
		}
	}
	return result
}

// sendAgain reports whether to repeat the call, and if so prepares for that.
// Otherwise it makes result account for the earlier sends.
func (r *Record) sendAgain(ctx context.Context, result *client.Result) bool {
	switch {
	case result.Value != nil:
		return false
	case !result.MayHaveRun && !r.relisted && errors.Is(result.Err, &mcp.Error{Code: mcp.CodeHeaderMismatch}):
		// The schema that says which headers to send has changed.
		if r.relisted = true; r.relist(ctx, r.Member.Catalog.List) == nil {
			return true
		}
	case r.mayResend(ctx, result):
		if result.MayHaveRun {
			r.last, r.mayHaveRun = *result, true
		}
		// A lost process is seen a moment before its supervisor hears of it.
		_ = r.wait(ctx, func(ctx context.Context) error {
			backoff.Sleep(ctx, time.Duration(r.sends)*resendPause, r.conn.Done())
			return nil
		})
		return true
	case !result.MayHaveRun && errors.Is(result.Err, client.ErrDisconnected):
		r.Member.Unreachable(r.conn, result.Err)
	}
	result.MayHaveRun = result.MayHaveRun || r.mayHaveRun
	return false
}

// mayResend reports whether the call lost its connection, or found it closed for a
// restart, and can safely go on the next.
func (r *Record) mayResend(ctx context.Context, result *client.Result) bool {
	interrupted := result.Outcome == client.ProtocolError && errors.Is(result.Err, client.ErrDisconnected) ||
		!result.MayHaveRun && errors.Is(result.Err, client.ErrClosed) && ctx.Err() == nil && !r.Member.Canceled()
	if !interrupted || r.sends >= maxSends || r.request.Spent >= r.limit() {
		return false
	}
	// A call that was in flight at two crashes is likely their cause.
	return !result.MayHaveRun || !r.mayHaveRun && r.safeToRepeat()
}

func (r *Record) safeToRepeat() bool {
	set := func(hint *bool) bool { return hint != nil && *hint }
	a := r.Tool.Annotations
	return r.Member.Trusted && a != nil && (set(a.ReadOnlyHint) || set(a.IdempotentHint))
}

// failed ends a call that could not be sent, or not sent again.
func (r *Record) failed(err error) client.Result {
	result := client.Failed(err)
	if _, down := errors.AsType[*upstream.DownError](err); down {
		result.Outcome = client.ProtocolError // whatever the cause wraps
	}
	if refusal, ok := err.(interface{ Is(error) bool }); ok && refusal.Is(client.ErrRefused) {
		result.Outcome = client.ToolError // a refusal by policy, whatever its approver wrapped
	}
	if r.mayHaveRun && result.Outcome != client.Canceled {
		result = r.last // what happened to the call matters more than why it was not repeated
	}
	result.MayHaveRun = r.mayHaveRun || r.request.ResumesTask()
	return result
}
