package session

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/upstream"
)

// JudgeOwn applies policy to a tool that belongs to no server, such as an agent's Go
// function. It reads t's Name and Mutating, and returns t with what policy says of it.
// For a tool that is withheld the error is a [*PolicyError].
//
// Allow and Pins say what servers may offer, so they do not apply. All the other rules do.
func (s *Session) JudgeOwn(t Tool) (Tool, error) {
	target, err := s.table.Load().judgeOwn(t)
	return toolOf(target), err
}

// CallOwn has run make a call of a tool that belongs to no server, if policy permits
// it, and adds the call to the audit. If the call needs approval and the caller has
// none for these arguments, the [Approver] is asked first. Interceptors do not see it.
func (s *Session) CallOwn(ctx context.Context, t Tool, args json.RawMessage, approved bool, run func(context.Context) client.Result) (result client.Result) {
	target, err := s.table.Load().judgeOwn(t)
	r := &call.Record{Name: t.Name, Target: target, Arguments: args}
	if s.opts.Audit.Logger != nil {
		result = client.Result{Outcome: client.ToolError, Err: errors.New("the tool panicked"), MayHaveRun: true}
		defer func(began time.Time) { s.audit(ctx, r, result, time.Since(began)) }(time.Now())
	}
	if err == nil && r.NeedsApproval && !approved && ctx.Err() == nil {
		err = s.approve(ctx, r)
	}
	if ctx.Err() != nil {
		return call.Ended(ctx)
	}
	if r.Approved = err == nil && r.NeedsApproval; err == nil && s.opts.Audit.Strict {
		err = s.announce(ctx, r)
	}
	if err != nil {
		return client.Failed(err)
	}
	return run(ctx)
}

func (t *table) judgeOwn(own Tool) (call.Target, error) {
	tool := &upstream.Tool{Tool: own.Tool, QualifiedName: own.Name, Alias: own.Name}
	v := verdict{Target: call.Target{Tool: tool, Mutating: own.Mutating && !t.operator.harmless(tool)}}
	t.operator.forOwn().judge(&v, v.Mutating)
	t.user.forOwn().judge(&v, v.Mutating && !t.user.harmless(tool))
	if v.refusal != "" {
		return v.Target, &PolicyError{Tool: own.Name, Rule: v.refusal}
	}
	return v.Target, nil
}

// forOwn returns p without the rules that are for servers' tools alone.
func (p *Policy) forOwn() *Policy {
	if p == nil {
		return nil
	}
	own := *p
	own.Allow, own.Pins = nil, nil
	return &own
}
