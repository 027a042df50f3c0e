package client

import (
	"context"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// Handle is a call under way. It covers every round trip and task poll of that
// call. Its methods may be called from any goroutine, many times or never.
type Handle struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	result Result
	taskID atomic.Pointer[string]
}

// Go runs call on a goroutine and returns its Handle. It is for those who wrap
// [Client.Call]; call must return promptly once its context ends.
func Go(ctx context.Context, call func(context.Context) Result) *Handle {
	h := &Handle{done: make(chan struct{})}
	ctx, h.cancel = context.WithCancelCause(context.WithValue(ctx, clientcore.HandleKey{}, h))
	go func() {
		defer close(h.done)
		defer h.cancel(nil)
		var panicked error
		defer func() {
			if panicked != nil {
				h.result = Result{Outcome: ProtocolError, Err: panicked, MayHaveRun: true}
			}
		}()
		defer contain.Recover(&panicked)
		h.result = call(ctx)
	}()
	return h
}

// Done is closed when the call has its result.
func (h *Handle) Done() <-chan struct{} { return h.done }

// Wait returns the call's result. If ctx ends first, the call is canceled; an
// expired deadline makes that a ProtocolError, like any other timeout.
func (h *Handle) Wait(ctx context.Context) Result {
	select {
	case <-h.done:
	case <-ctx.Done():
		h.cancel(clientcore.ContextError(ctx))
		<-h.done
	}
	return h.result
}

// Cancel gives the call up, and tells the server why. It does not wait, and does
// nothing to a call that has ended.
func (h *Handle) Cancel(reason string) { h.cancel(&clientcore.Cancellation{Reason: reason}) }

// Checkpoint returns what another process needs to follow the call with
// [WithResume], or nil if the server has not made it a task, or not yet.
func (h *Handle) Checkpoint() *Checkpoint {
	id := h.taskID.Load()
	if id == nil {
		return nil
	}
	return newCheckpoint(clientcore.Checkpoint{TaskID: *id})
}

// Detach stops following a task but leaves it running, and returns its
// Checkpoint. The Handle's own outcome is then Canceled. If the call is not a
// task, Detach does nothing and returns nil.
func (h *Handle) Detach() *Checkpoint {
	cp := h.Checkpoint()
	if cp != nil {
		h.cancel(clientcore.ErrDetached)
		<-h.done
	}
	return cp
}
