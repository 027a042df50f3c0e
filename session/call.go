package session

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay/patchbay/client"
	calls "github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Call calls a tool by qualified name or alias, and waits for its result. args
// is a struct, a map, raw JSON or nil.
//
// A call to a server that is idle or restarting waits for it. A call that a
// lost connection interrupted is sent again only if it never left, or if a
// trusted server marks the tool read-only or idempotent.
func (s *Session) Call(ctx context.Context, name string, args any, opts ...client.CallOption) client.Result {
	t := s.table.Load()
	m, e := t.route(name)
	if e != nil && t.pins(m) && m.up.behind().wait(ctx) { // a pin is held against the latest definition
		t = s.table.Load()
		m, e = t.route(name)
	}
	gate := calls.TakeGate(ctx)
	if gate == nil && e != nil && m.direct && !m.up.crowded() {
		if c, v := m.up.live.Load(), t.judge(m, e); c != nil && v.refusal == "" && !v.approval {
			sent := time.Now()
			r := m.up.call(ctx, c, e.tool.Name, args, opts)
			if r.Value != nil || !m.interrupted(ctx, &r) {
				return r
			}
			return s.dispatch(ctx, name, args, opts, &delivery{sends: 1, last: r, lastClient: c, lastTool: e.tool, patience: patience{spent: time.Since(sent)}})
		}
	}
	return s.dispatch(ctx, name, args, opts, &delivery{gate: gate})
}

// Start begins a call and returns at once. The arguments are encoded before it
// returns, so the caller may reuse them.
func (s *Session) Start(ctx context.Context, name string, args any, opts ...client.CallOption) *client.Handle {
	raw, err := s.encode(name, args)
	raw, opts = bytes.Clone(raw), slices.Clone(opts)
	return client.Go(ctx, func(ctx context.Context) client.Result {
		if err == nil {
			return s.Call(ctx, name, raw, opts...)
		}
		r := client.Failed(err)
		s.opts.Audit.record(ctx, &Call{User: s.opts.User, Tool: Tool{QualifiedName: name}}, nil, r, 0)
		return r
	})
}

// encode encodes arguments under the nesting limit of the named tool's server.
func (s *Session) encode(name string, args any) (json.RawMessage, error) {
	depth := codec.DefaultMaxDepth
	if m, _ := s.table.Load().route(name); m != nil {
		depth = cmp.Or(m.up.def.Limits.Depth, depth)
	}
	raw, err := codec.Arguments(args, depth)
	if err == nil {
		return raw, nil
	}
	if _, limited := errors.AsType[*mcp.LimitError](err); !limited {
		err = &mcp.ValidationError{Violations: []mcp.Violation{{Keyword: "type", Message: "the arguments must be a JSON object: " + err.Error()}}}
	}
	return nil, fmt.Errorf("tool %q: invalid arguments: %w", name, err)
}

// dispatch is the whole way of a call: audit around interceptors around
// approval, limits and sending.
func (s *Session) dispatch(ctx context.Context, name string, args any, opts []client.CallOption, d *delivery) client.Result {
	start := time.Now()
	call := &Call{User: s.opts.User, Tool: Tool{QualifiedName: name}, Options: slices.Clip(opts)}
	r, last := s.run(ctx, call, args, d)
	if r.Err != nil && !r.MayHaveRun {
		req := requested(opts)
		r.MayHaveRun = req.ResumesTask()
	}
	s.opts.Audit.record(ctx, call, last, r, time.Since(start))
	return r
}

// run completes call and runs it. It also returns the last delivery that the
// interceptors let through, if any.
func (s *Session) run(ctx context.Context, call *Call, args any, d *delivery) (client.Result, *delivery) {
	var err error
	if call.Arguments, err = s.encode(call.Tool.QualifiedName, args); err != nil {
		return client.Failed(err), nil
	}
	m, tool, err := s.resolve(ctx, call.Tool.QualifiedName, call.Options, &d.patience)
	if tool.QualifiedName != "" {
		call.Tool = tool
	}
	if err != nil {
		return d.failed(err), nil
	}
	d.member, d.name = m, tool.QualifiedName
	ctx, unbind := m.bind(ctx)
	defer unbind()
	if len(s.opts.Interceptors) == 0 {
		return d.send(ctx, call), d
	}
	return intercept(ctx, *call, s.opts.Interceptors, d)
}

// resolve finds a tool that may be called, asking its server if the catalogue
// does not have it.
func (s *Session) resolve(ctx context.Context, name string, opts []client.CallOption, p *patience) (*member, Tool, error) {
	t := s.table.Load()
	m, e := t.route(name)
	if m != nil {
		spent := p.spent
		*p = newPatience(m, opts)
		p.spent = spent
	}
	if e == nil && m != nil {
		err := p.wait(ctx, func(ctx context.Context) error {
			return m.with(ctx, func(ctx context.Context, l lease) error { return l.up.listOnMiss(ctx, l.client) })
		})
		if err != nil {
			return nil, Tool{}, err
		}
		t = s.table.Load()
		m, e = t.route(name)
	}
	if e == nil {
		return nil, Tool{}, t.unknownTool(name, m)
	}
	tool, err := t.admit(m, e)
	return m, tool, err
}
