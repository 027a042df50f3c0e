package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/mcp"
)

// Edit returns what [Options].Approve returns to allow a call with other arguments,
// which are a JSON object. They are validated, and Approve is asked about them
// with [Call].Edited set, so that the program's own rules hold for them too. The
// model is told of the change.
func Edit(arguments json.RawMessage) error { return &edit{arguments} }

type edit struct{ arguments json.RawMessage }

func (*edit) Error() string { return "the user changed the arguments" }

// Unwrap makes the call with the old arguments one that was refused.
func (*edit) Unwrap() error { return client.ErrRefused }

// decide moves a call on from undecided, unless ctx ends first. Nobody is asked
// about arguments that are not valid.
func (d *dispatcher) decide(ctx context.Context, r *running) {
	for c := r.record; c.Phase == state.Undecided && ctx.Err() == nil; {
		asks := d.approve != nil && !r.definition.Quiet
		var invalid error
		if asks || !r.definition.Guarded && !r.definition.Lenient {
			invalid = d.agent.validate(r.definition.InputSchema, c.Arguments)
		}
		switch {
		case invalid != nil && !r.definition.Guarded:
			c.Refuse(fmt.Errorf("tool %q: invalid arguments: %w", c.Name, invalid))
		case invalid != nil || !asks:
			c.Phase = state.Ready // the Session refuses it, or its interceptors mend it and it is confirmed
		default:
			switch err := d.consult(ctx, r, c.Arguments, r.definition.NeedsApproval); {
			case ctx.Err() != nil:
			case err == nil:
				c.Phase = state.Ready
			case !d.reconsider(r, err):
				c.Refuse(err)
			}
		}
	}
}

// validate passes any value if the schema cannot be used, as a Session does.
func (a *Agent) validate(schema, value json.RawMessage) error {
	compiled, unusable := a.schemas.Compile(schema)
	if unusable != nil {
		return nil
	}
	return compiled.Validate(value)
}

// errAsk ends a run whose arguments must first be put to a person.
var errAsk = fmt.Errorf("%w: %w", client.ErrSuspend, &client.Suspended{})

// consult puts arguments to the approval hook, and records a yes.
func (d *dispatcher) consult(ctx context.Context, r *running, args json.RawMessage, needsApproval bool) error {
	c, asked := r.record, r.call()
	asked.Arguments, asked.Edited = args, c.Edited && call.SameArguments(args, c.Arguments)
	asked.Tool.NeedsApproval = needsApproval
	r.proposed.Store(&args)
	err := d.atRoot(func() error { return d.approve(ctx, asked) })
	changed, isEdit := errors.AsType[*edit](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil, isEdit && call.SameArguments(changed.arguments, args):
		c.Shown, c.Approved = args, needsApproval && d.vouches
		return nil
	case errors.Is(err, client.ErrSuspend) && !d.canWait:
		return fmt.Errorf("%w: %w", client.ErrRefused, errNoStore)
	case errors.Is(err, client.ErrSuspend):
		return errAsk
	case errors.Is(err, client.ErrRefused):
		return err
	}
	return fmt.Errorf("%w: %w", client.ErrRefused, err)
}

// atRoot calls an approval hook on the goroutine of the outermost turn, so that
// sub-agents that run in parallel ask a person one at a time.
func (s *scope) atRoot(hook func() error) (err error) {
	if s.within == nil {
		return guard("the approval hook", hook)
	}
	s.within.inParent(func(parent *scope) { err = parent.atRoot(hook) })
	return err
}

// reconsider deals with an unsent call whose approver, the hook or the Session's,
// neither allowed nor refused it, but edited it or left it to a person.
func (d *dispatcher) reconsider(r *running, verdict error) bool {
	const mostEdits = 8
	c, proposal := r.record, r.proposal()
	if changed, ok := errors.AsType[*edit](verdict); ok {
		args, err := toolargs.Read(changed.arguments)
		if r.edits++; r.edits > mostEdits {
			err = overLimit("edits of a call", mostEdits)
		}
		switch {
		case err != nil:
			c.Refuse(fmt.Errorf("the tool was not run with the user's arguments: %w", err))
		case call.SameArguments(args, proposal):
			c.Phase, c.Shown, c.Approved = state.Ready, proposal, true
		default:
			c.Edit(args)
		}
		return true
	}
	switch {
	case !d.canWait || !errors.Is(verdict, client.ErrSuspend):
		return false
	case c.Edited && !c.Approved && call.SameArguments(proposal, c.Arguments):
		c.Phase, c.Shown, c.Approved = state.Ready, proposal, true // a person wrote exactly these
	default:
		t := r.definition.Tool
		c.Unsteady = c.Approved && c.Shown != nil && !call.SameArguments(c.Shown, c.Arguments)
		c.Shown, c.Approved = proposal, false
		c.Tool = &mcp.Tool{Name: t.Name, Title: t.Title, Description: t.Description, InputSchema: t.InputSchema}
		r.owner.Await(c, state.NeedsApproval)
	}
	return true
}

// proposal returns the arguments that were last put up for approval.
func (r *running) proposal() json.RawMessage {
	if p := r.proposed.Load(); p != nil {
		return *p
	}
	return r.record.Arguments
}

// A grant is the yes that a call has, if any.
type grant struct {
	arguments json.RawMessage
	approved  bool // it counts as the approval that policy demands
	// pinned has the arguments sent whatever the interceptors make of the call now.
	// A server takes up a call only with those that it began with. And where each run
	// is stamped with a time or a nonce, a person would be asked for ever.
	pinned bool
	// begun says that the call is under way already, and no yes is on record for it.
	begun bool
}

func grantOf(c *state.Call) grant {
	switch {
	case c.Checkpoint != nil:
		return grant{arguments: c.Shown, approved: true, pinned: c.Shown != nil, begun: c.Shown == nil}
	case c.Inner != nil: // it was let in when it began
		return grant{approved: true, begun: true}
	case c.Approved && c.Shown == nil: // as version 1 of a stored turn has it
		return grant{arguments: c.Arguments, approved: true}
	}
	return grant{arguments: c.Shown, approved: c.Approved, pinned: c.Approved && c.Unsteady}
}

// Confirm implements [tool.Host]. A yes holds only for the arguments that it was
// given for.
func (r *running) Confirm(ctx context.Context, p call.Proposal) (approved bool, err error) {
	d, g := r.dispatcher, r.granted
	if g.pinned {
		p.Pin(g.arguments)
		p.Arguments = g.arguments
	}
	if p.NeedsApproval || d.approve != nil {
		r.proposed.Store(&p.Arguments)
	}
	switch mustCount := p.NeedsApproval && d.vouches; {
	case g.begun, call.SameArguments(g.arguments, p.Arguments) && (g.approved || !mustCount):
		return g.approved, nil
	case d.approve == nil:
		return false, nil
	}
	d.desk.do(func() {
		err = d.consult(ctx, r, p.Arguments, p.NeedsApproval)
		approved = err == nil && r.record.Approved
	})
	return approved, err
}
