package session

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// An Approver decides on a call that needs approval, usually by asking a
// person. It returns nil to allow the call, and an error to refuse it:
// [client.ErrRefused] for a plain no, or any other, which the caller gets inside a
// [*PolicyError]. No clock of the call runs meanwhile but that of ctx.
//
// The arguments are those that will be sent. They are checked against the tool's
// schema only afterwards.
type Approver func(ctx context.Context, call *Call) error

type approvalKey struct{}

type approval struct {
	name string
	used atomic.Bool
}

// Approved returns a context that carries the approval for one call of the
// named tool, for a caller that has already asked. The Session's Approver is
// then not asked again. It gets past no other rule.
func Approved(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, approvalKey{}, &approval{name: name})
}

func (s *Session) approve(ctx context.Context, call *Call) (err error) {
	// It is spent on use because the context also reaches the call's handlers,
	// and whatever those call in turn.
	if a, _ := ctx.Value(approvalKey{}).(*approval); a != nil &&
		(a.name == call.Tool.QualifiedName || a.name == call.Tool.Alias) && !a.used.Swap(true) {
		return nil
	}
	refusal := &PolicyError{Tool: call.Tool.QualifiedName, Rule: RuleApproval}
	if s.opts.Approver == nil {
		refusal.Err = errors.New("there is nobody to ask")
		return refusal
	}
	defer func() {
		if p := recover(); p != nil {
			refusal.Err = fmt.Errorf("the approver panicked: %v", p)
			err = refusal
		}
	}()
	err = s.opts.Approver(clientcore.WithoutHandle(ctx), call)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("waiting for approval of %q: %w", call.Tool.QualifiedName, clientcore.ContextError(ctx))
	case err == nil:
		return nil
	case err != client.ErrRefused: //nolint:errorlint // wrapped, it has a reason to pass on
		refusal.Err = err
	}
	return refusal
}
