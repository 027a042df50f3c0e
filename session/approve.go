package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
)

// An Approver decides on a call that needs approval, usually by asking a
// person. It returns nil to allow the call, and an error to refuse it:
// [client.ErrRefused] for a plain no, or any other, which the caller gets inside a
// [*PolicyError]. No clock of the call runs meanwhile but that of ctx.
//
// The arguments are exactly those that will be sent: the interceptors have had
// their say, and they fit the tool's schema. The Call is a copy, so changing it
// changes nothing that is sent. To send other arguments, refuse this call and make
// another, or change them in an [Interceptor].
type Approver func(ctx context.Context, call *Call) error

// Approved returns a context that carries the approval for one call of the
// named tool, for a caller that has already asked. The Session's Approver is
// then not asked again, unless an interceptor changes the arguments. It gets past
// no other rule.
func Approved(ctx context.Context, name string) context.Context {
	return call.WithApproval(ctx, name)
}

func (s *Session) approve(ctx context.Context, r *call.Record) (err error) {
	refusal := &PolicyError{Tool: r.Name, Rule: RuleApproval}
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
	switch err = s.opts.Approver(ctx, &Call{User: s.opts.User, Tool: toolOf(r.Target), Arguments: bytes.Clone(r.Arguments)}); {
	case err == nil:
		return nil
	case err != client.ErrRefused: //nolint:errorlint // wrapped, it has a reason to pass on
		refusal.Err = err
	}
	return refusal
}
