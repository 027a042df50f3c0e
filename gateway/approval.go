package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

const (
	approvalKey = "patchbay-approval"
	// shownBytes bounds the arguments in a form. Larger ones are refused, never cut.
	shownBytes = 256 << 10

	// The box is not ticked beforehand, so a client that accepts forms unseen approves nothing.
	approvalSchema = `{"type":"object","properties":{"approve":{"type":"boolean","title":"Run this call"}},"required":["approve"]}`
)

// An approval is what a client's user has said of one call. For a client that cannot
// be sent requests, it passes from round to round in the sealed state.
type approval struct {
	given, declined json.RawMessage // the arguments that were shown

	shown json.RawMessage // if the call has stopped to ask about them
	form  mcp.InputRequest
}

// approvalOf takes up the earlier rounds. An answer counts only beside the state
// that says what was asked.
func approvalOf(req *request, earlier round) approval {
	a := approval{given: earlier.Approved}
	if earlier.Shown == nil {
		return a
	}
	if answer := req.Answers()[approvalKey]; approves(answer) {
		a.given = earlier.Shown
	} else if answer != nil {
		a.declined = earlier.Shown
	}
	return a
}

func approves(answer []byte) bool {
	return codec.Unquote(codec.Get(answer, "action")) == string(mcp.ElicitAccept) && string(codec.Get(answer, "content", "approve")) == "true"
}

// ask ends req with the form of a call that has stopped for it.
func (a *approval) ask(req *request) error {
	forgetAnswers(req)
	if _, err := req.Ask(approvalKey, a.form); !errors.Is(err, servercore.ErrInputRequired) {
		return err
	}
	return round{Shown: a.shown}.leave(req)
}

// approving returns the context for one call of a relayed request.
func (d *desk) approving(ctx context.Context) context.Context {
	if !d.opts.ApprovalForms {
		return ctx
	}
	return call.WithGate(ctx, ctx.Value(relayKey{}).(*relayed).approve)
}

// approve puts a call that needs approval to the client's user.
func (r *relayed) approve(ctx context.Context, p call.Proposal) (bool, error) {
	refuse := func(why error) (bool, error) {
		return false, &session.PolicyError{Tool: p.Tool, Rule: session.RuleApproval, Err: why}
	}
	switch a := &r.approval; {
	case !p.NeedsApproval:
		return false, nil
	case call.SameArguments(a.given, p.Arguments):
		return true, nil
	case call.SameArguments(a.declined, p.Arguments):
		return refuse(nil)
	case !grantsOf(r.request()).forms:
		return refuse(errors.New("the client cannot show a form"))
	}
	form, err := approvalForm(p)
	if err != nil {
		return refuse(err)
	}
	// Arguments that differ from those approved, as when an interceptor stamps each call,
	// would differ in the next round too. So the call then waits in memory.
	answer, err := r.caller.ask(ctx, &question{origin: mcp.Origin{Resumable: r.approval.given == nil}, request: form})
	switch {
	case errors.Is(err, client.ErrSuspend):
		r.approval.shown, r.approval.form = p.Arguments, form
		return false, &client.Suspended{}
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		return refuse(errors.New(err.Error())) // a client's error code is not the call's
	case !approves(answer):
		return refuse(nil)
	}
	if r.owner != anyUpstream { // each of a script's calls is asked about
		r.approval.given = p.Arguments
	}
	return true, nil
}

func approvalForm(p call.Proposal) (mcp.InputRequest, error) {
	if len(p.Arguments) > shownBytes {
		return mcp.InputRequest{}, &mcp.LimitError{Limit: "the arguments in an approval form in bytes", Max: shownBytes}
	}
	// This refuses a key that comes twice, of which a person might read the wrong one.
	// It does not indent, which would grow with the square of the nesting.
	args := jsontext.Value(p.Arguments).Clone()
	if err := args.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)); err != nil {
		return mcp.InputRequest{}, fmt.Errorf("its arguments cannot be shown exactly: %w", err)
	}
	params, err := json.Marshal(mcp.ElicitParams{
		Message:         fmt.Sprintf("Run %s with these arguments?\n\n%s", legible(p.Tool), legible(string(args))),
		RequestedSchema: json.RawMessage(approvalSchema),
	})
	return mcp.InputRequest{Method: mcp.MethodElicit, Params: params}, err
}

// legible writes the characters that are invisible, or that reorder text, as JSON escapes.
func legible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
