package call

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
	"github.com/patchbay/patchbay/internal/upstream"
)

// An Owner is a Session as its calls see it. A step whose function is nil is left out.
type Owner struct {
	// Generation grows whenever Lookup may give another answer.
	Generation atomic.Uint64
	// Lookup finds a tool and judges it by policy. Beside an error it still gives the
	// Member that the name points at, and a Tool that is withheld.
	Lookup func(name string) (Target, error)
	// Approve asks for the approval that policy demands.
	Approve func(context.Context, *Record) error

	// Intercept runs the interceptors, the last of which calls next.
	Intercept func(ctx context.Context, r *Record, next Next) client.Result
	// Announce records a call that is about to be sent. An error keeps it from that.
	Announce func(context.Context, *Record) error
	// Audit records a call that has ended.
	Audit func(ctx context.Context, r *Record, result client.Result, took time.Duration)
}

// A Target is a tool, and what policy says of it at one moment.
type Target struct {
	Member        *upstream.Member
	Tool          *upstream.Tool
	Mutating      bool
	NeedsApproval bool
	Pinned        bool // policy holds it to a definition
}

// Next takes a call the rest of its way, with the arguments and options given.
type Next func(context.Context, json.RawMessage, []client.CallOption) client.Result

var records = sync.Pool{New: func() any { return new(Record) }}

// Call makes a call and waits for its result.
func (o *Owner) Call(ctx context.Context, name string, args any, opts []client.CallOption) client.Result {
	r := o.open(ctx, name, args, opts)
	defer r.close()
	return r.run(ctx)
}

// Start begins a call and returns at once. It keeps neither args nor opts.
func (o *Owner) Start(ctx context.Context, name string, args any, opts []client.CallOption) *client.Handle {
	r := o.open(ctx, name, args, slices.Clone(opts))
	r.Arguments = bytes.Clone(r.Arguments)
	return client.Go(ctx, func(ctx context.Context) client.Result {
		defer r.close()
		return r.run(ctx)
	})
}

func (o *Owner) open(ctx context.Context, name string, args any, opts []client.CallOption) *Record {
	r := records.Get().(*Record)
	r.owner, r.Name, r.consent.gate = o, name, takeGate(ctx)
	r.lookUp()
	r.fill(args, opts)
	return r
}

func (r *Record) close() {
	r.setMember(nil)
	*r = Record{}
	records.Put(r)
}

// fill gives the call its arguments and options, in place of any that it had.
func (r *Record) fill(args any, opts []client.CallOption) {
	r.Arguments, r.malformed = Encode(r.Member, r.Name, args)
	r.Options = opts
	r.request = clientcore.CallOptions{Request: clientcore.Request{Clock: clientcore.Clock{Spent: r.request.Spent}}}
	for _, opt := range opts {
		if opt != nil {
			opt(&r.request)
		}
	}
}

// Encode encodes a call's arguments under the nesting limit of its server. m may
// be nil.
func Encode(m *upstream.Member, name string, args any) (json.RawMessage, error) {
	depth := codec.DefaultMaxDepth
	if m != nil {
		depth = cmp.Or(m.Limits().Depth, depth)
	}
	raw, err := tooldef.Encode(args, depth)
	switch {
	case err == nil:
		return raw, nil
	case m == nil:
		return nil, fmt.Errorf("tool %q: %w", name, err)
	}
	return nil, fmt.Errorf("server %q: tool %q: %w", m.Name(), strings.TrimPrefix(name, m.Name()+":"), err)
}

// Ended returns the result of a call that was never begun, since ctx has ended.
func Ended(ctx context.Context) client.Result { return client.Failed(clientcore.ContextError(ctx)) }
