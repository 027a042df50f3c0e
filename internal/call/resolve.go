package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
)

// lookUp finds the tool as the catalogue and the policy have it now.
func (r *Record) lookUp() {
	first := r.generation == 0
	r.generation = r.owner.Generation.Load()
	target, refusal := r.owner.Lookup(r.Name)
	if !first && r.Member != nil && target.Member != r.Member {
		if r.Member.Dismissed() {
			r.refusal = fmt.Errorf("server %q: %w", r.Member.Name(), client.ErrClosed)
			return
		}
		// The call follows a server that is being replaced. What was approved for the
		// old one was not approved for the new.
		r.consent.approved, r.consent.gated = nil, nil
	}
	r.setMember(target.Member)
	if r.Target, r.refusal = target, refusal; r.Tool != nil {
		r.Name = r.Tool.QualifiedName
	}
}

// setMember makes the call part of m's work, which a server that is draining waits for.
func (r *Record) setMember(m *upstream.Member) {
	if m != r.Member && m != nil {
		m.Begin()
	}
	if m != r.Member && r.Member != nil {
		r.Member.End()
	}
	r.Member = m
}

// catchUp looks the tool up again if anything has changed, and reports whether it did.
func (r *Record) catchUp() bool {
	changed := r.generation != r.owner.Generation.Load()
	if changed {
		r.lookUp()
	}
	return changed
}

// resolve makes sure of a tool that may be called. It asks the server if the
// catalogue does not have it.
func (r *Record) resolve(ctx context.Context) error {
	if r.malformed != nil {
		return r.malformed
	}
	if r.Pinned { // a pin is held against the latest definition
		r.Member.News().Out(ctx)
	}
	r.catchUp()
	for asked := (*upstream.Member)(nil); r.Tool == nil && r.Member != nil && r.Member != asked; {
		asked = r.Member // it may have been replaced by the time that it answers
		if err := r.relist(ctx, r.Member.Catalog.ListOnMiss); err != nil {
			return err
		}
	}
	if r.refusal == nil && r.mayHaveRun && !r.safeToRepeat() {
		return r.last.Err // the server came back with other hints
	}
	return r.refusal
}

// relist has the catalogue list the tools, and looks the tool up again.
func (r *Record) relist(ctx context.Context, list func(context.Context, *upstream.Conn) error) error {
	m := r.Member
	err := r.wait(ctx, func(ctx context.Context) error { return m.With(ctx, list) })
	if err == nil {
		r.lookUp()
	}
	return err
}

// validate checks the arguments against the tool's schema. Rather than refuse them
// on the word of a listing that may be out of date, it lists again.
func (r *Record) validate(ctx context.Context) error {
	if r.request.Err != nil {
		return r.fault(r.request.Err)
	}
	invalid := r.checkInput()
	if invalid == nil {
		return nil
	}
	err := r.relist(ctx, r.Member.Catalog.ListIfOutdated)
	if _, refused := errors.AsType[*mcp.Error](err); refused {
		return invalid // the last listing is all that there is to go by
	}
	if err = cmp.Or(err, r.refusal); err != nil {
		return err
	}
	return r.checkInput()
}

func (r *Record) checkInput() error {
	if r.request.Unchecked || r.request.ResumesTask() {
		return nil
	}
	return r.verdict(r.Tool.Def.CheckInput(r.Arguments))
}

// checkOutput is to a result what validate is to the arguments.
func (r *Record) checkOutput(ctx context.Context, content []byte) error {
	if r.request.Unchecked {
		return nil
	}
	invalid := r.verdict(r.Tool.Def.CheckOutput(content))
	if invalid == nil || r.relist(ctx, r.Member.Catalog.ListIfOutdated) != nil {
		return invalid
	}
	if r.Tool == nil {
		return nil // it has been withdrawn since, and its schema with it
	}
	return r.verdict(r.Tool.Def.CheckOutput(content))
}

// verdict reports a value that went unchecked, and returns the error for one that failed.
func (r *Record) verdict(unchecked, invalid error) error {
	if unchecked != nil {
		r.Member.Problem(r.fault(unchecked))
	}
	if invalid != nil {
		return r.fault(invalid)
	}
	return nil
}

// stillAllowed reports whether a call that has its slot may go as it is.
func (r *Record) stillAllowed() bool {
	member := r.Member
	return !r.catchUp() ||
		r.refusal == nil && r.Member == member && r.checkInput() == nil &&
			(!r.NeedsApproval || r.Approved) && (!r.mayHaveRun || r.safeToRepeat())
}
