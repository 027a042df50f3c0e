package tool

import (
	"context"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/session"
)

// ruled is a tool of the program's own under one Session's policy and audit.
type ruled struct {
	session *session.Session
	tool    Tool
	judged  Definition // as of when the offer was built
}

// underPolicy returns t as the Session lets it be offered, or the refusal.
func underPolicy(s *session.Session, t Tool) (_ Tool, err error) {
	d := t.Definition()
	if !d.Ruled {
		return t, nil
	}
	if d.Tool, err = s.JudgeOwn(d.Tool); err != nil {
		return nil, err
	}
	return &ruled{s, t, d}, nil
}

func (r *ruled) Definition() Definition { return r.judged }

// Run judges the tool anew, since the policy may have changed while a person was asked.
func (r *ruled) Run(ctx context.Context, c *Call) client.Result {
	own, approved := r.tool.Definition().Tool, false
	now, err := r.session.JudgeOwn(own)
	if err == nil {
		approved, err = c.Host.Confirm(ctx, call.Proposal{Tool: own.Name, Arguments: c.Arguments, NeedsApproval: now.NeedsApproval})
	}
	if err != nil {
		result := client.Failed(err)
		r.session.RecordRefusal(ctx, own.Name, c.Arguments, result)
		return result
	}
	return r.session.CallOwn(ctx, own, c.Arguments, approved, func(ctx context.Context) client.Result { return r.tool.Run(ctx, c) })
}
