package call

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/jsontree"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
)

// consent is what people have said of a call. It is always about exact arguments.
type consent struct {
	gate     Gate
	gated    json.RawMessage // what the gate has let through
	approved json.RawMessage // what a person has approved
}

type approvalKey struct{}

type approval struct {
	name string
	used atomic.Bool
}

// WithApproval returns a context that carries a person's approval for one call of the
// named tool, with the arguments that the caller gives it.
func WithApproval(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, approvalKey{}, &approval{name: name})
}

// claimApproval takes the approval that the caller brought, if any. It is spent then,
// because the context also reaches interceptors and handlers, and whatever they call.
func (r *Record) claimApproval(ctx context.Context) {
	a, _ := ctx.Value(approvalKey{}).(*approval)
	if a != nil && (a.name == r.Tool.QualifiedName || a.name == r.Tool.Alias) && !a.used.Swap(true) {
		r.consent.approved = bytes.Clone(r.Arguments)
	}
}

// approve puts the call to the caller's gate, and then to the owner if policy demands
// an approval that it still lacks. The call's clock stands still meanwhile.
func (r *Record) approve(ctx context.Context) (err error) {
	if r.consent.gate == nil && !r.NeedsApproval {
		return nil
	}
	if r.NeedsApproval && repeatsKey(r.Arguments) {
		return r.fault(tooldef.Malformed(errors.New("it has the same key twice, so nobody can tell what they would approve")))
	}
	r.Arguments = bytes.Clone(r.Arguments) // nobody else can write into what is sent
	if !r.intercepted {
		r.claimApproval(ctx)
	}
	ctx, unbind := r.Member.Bind(clientcore.WithoutHandle(ctx))
	defer unbind()

	if r.consent.gate != nil && (!SameArguments(r.consent.gated, r.Arguments) || r.lacksApproval()) {
		err = r.passGate(ctx)
	}
	if err == nil && r.lacksApproval() {
		if err = r.owner.Approve(ctx, r); err == nil {
			r.consent.approved = r.Arguments
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("waiting for approval of %q: %w", r.Name, clientcore.ContextError(ctx))
	}
	r.Approved = err == nil && r.NeedsApproval
	return err
}

func (r *Record) lacksApproval() bool {
	if r.consent.approved != nil && r.request.ResumesTask() {
		return false // the task is running already, and no arguments are sent
	}
	return r.NeedsApproval && !SameArguments(r.consent.approved, r.Arguments)
}

func (r *Record) passGate(ctx context.Context) (err error) {
	defer contain.Recover(&err)
	var pinned json.RawMessage
	approved, err := r.consent.gate(ctx, Proposal{
		Tool: r.Name, Arguments: bytes.Clone(r.Arguments), NeedsApproval: r.NeedsApproval,
		Pin: func(args json.RawMessage) { pinned = bytes.Clone(args) },
	})
	if err == nil && pinned != nil {
		if r.Arguments, err = Encode(r.Member, r.Name, pinned); err == nil {
			err = r.checkInput()
		}
	}
	if err != nil {
		return err
	}
	if r.consent.gated = r.Arguments; approved {
		r.consent.approved = r.Arguments
	}
	return nil
}

// SameArguments reports whether an approval of a holds for b: they differ at most
// in spacing, escapes and the order of keys.
func SameArguments(a, b json.RawMessage) bool {
	if len(a) == 0 || len(b) == 0 || bytes.Equal(a, b) {
		return len(a) > 0 && len(b) > 0
	}
	if !jsontext.Value(a).IsValid() || !jsontext.Value(b).IsValid() {
		return false // as with a repeated key, decoding would hide a difference
	}
	x, errX := jsontree.Decode(a)
	y, errY := jsontree.Decode(b)
	return errX == nil && errY == nil && reflect.DeepEqual(x, y)
}

// repeatsKey reports valid JSON of which a person may read one value, and a server
// another.
func repeatsKey(args json.RawMessage) bool {
	return !jsontext.Value(args).IsValid(jsontext.AllowInvalidUTF8(true))
}
