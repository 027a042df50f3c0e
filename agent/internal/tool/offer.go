package tool

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
)

// A Plan is what an [Offer] is built from.
type Plan struct {
	Session *session.Session
	Tools   []Tool   // the agent's own
	Only    []string // as in [toolview.Catalog]

	// Above MaxTools tools, or MaxBytes of their definitions, tool search takes
	// the place of the servers' tools.
	MaxTools, MaxBytes int
	// InstructionBytes bounds the instructions of all servers together.
	InstructionBytes int
}

// An Offer is what a model is told of its tools, and what it can call: the part
// of a request that stays the same from step to step. Only a [Shaper] changes it.
type Offer struct {
	Plan

	// Servers has the servers' tools that the model may call, and Own the agent's
	// ordinary ones. Either can be called whether or not it is shown.
	Servers, Own []session.Tool

	// Shown is the tools of a request, and Prompt the sections that follow the
	// agent's system prompt.
	Shown  []llm.Tool
	Prompt []string

	generation uint64
	catalog    toolview.Catalog
	callable   map[string]Tool  // all but the servers'
	withheld   map[string]error // why policy refuses some of the agent's own
	bytes      int
}

// Build makes the offer for the Session's catalogue as it is now.
func (p Plan) Build(ctx context.Context) (o *Offer, err error) {
	o = &Offer{Plan: p, generation: p.Session.Generation(), catalog: toolview.Catalog{Session: p.Session, Only: p.Only}, callable: map[string]Tool{}, withheld: map[string]error{}}
	if o.Servers, err = o.catalog.Tools(ctx); err != nil {
		return nil, err
	}
	search := searchTools()
	for _, t := range search {
		o.callable[t.Definition().Alias] = t
	}
	var shapers []Shaper
	for _, t := range p.Tools {
		if shaper, ok := t.(Shaper); ok {
			shapers = append(shapers, shaper)
		} else if o.catalog.Has(t.Definition().Tool) {
			o.admit(t)
		}
	}
	// A server that joins later cannot take the name of one of the agent's own.
	o.Servers = slices.DeleteFunc(o.Servers, func(t session.Tool) bool { return o.callable[t.Alias] != nil })
	o.Shown = make([]llm.Tool, 0, len(o.Servers)+len(o.Own))
	for _, list := range [][]session.Tool{o.Servers, o.Own} {
		for _, t := range list {
			o.Shown = append(o.Shown, toolview.Definition(t))
		}
	}
	if p.Only != nil && len(p.Only) == 0 {
		return o, nil // no tools, so nothing to say of them
	}
	for _, shaper := range shapers {
		if err := shaper.Shape(ctx, o); err != nil {
			return nil, err
		}
	}
	if len(o.Shown) > p.MaxTools || SizeOf(o.Shown) > p.MaxBytes {
		o.hideServers(search)
	}
	if quoted := instructions(p.Session.Status(), p.InstructionBytes); quoted != "" {
		o.Prompt = append(o.Prompt, quoted)
	}
	o.Shown, o.bytes = slices.Clip(o.Shown), SizeOf(o.Shown)
	return o, nil
}

// admit adds one of the agent's own tools, unless policy withholds it.
func (o *Offer) admit(t Tool) {
	name := t.Definition().Alias
	if t, err := underPolicy(o.Session, t); err != nil {
		o.withheld[name] = err
	} else {
		o.Own, o.callable[name] = append(o.Own, t.Definition().Tool), t
	}
}

// hideServers shows search in place of the servers' tools, if any is shown.
func (o *Offer) hideServers(search []Tool) {
	before := len(o.Shown)
	if o.Shown = slices.DeleteFunc(o.Shown, func(t llm.Tool) bool { return o.callable[t.Name] == nil }); len(o.Shown) == before {
		return
	}
	for _, t := range search {
		o.Add(t)
	}
	o.Prompt = append(o.Prompt, toolview.SearchPrompt(o.Servers))
}

// Add shows a tool to the model and lets the model call it. It is for a [Shaper].
func (o *Offer) Add(t Tool) {
	d := t.Definition()
	o.Shown, o.callable[d.Alias] = append(o.Shown, toolview.Definition(d.Tool)), t
}

// With returns a copy of o that also shows tools, after the others.
func (o *Offer) With(tools ...Tool) *Offer {
	if len(tools) == 0 {
		return o
	}
	next := *o
	next.callable = maps.Clone(o.callable)
	for _, t := range tools {
		next.Add(t)
	}
	next.Shown, next.bytes = slices.Clip(next.Shown), o.bytes+SizeOf(next.Shown[len(o.Shown):])
	return &next
}

// Current reports whether the Session's catalogue is still the one that o was
// built from.
func (o *Offer) Current() bool { return o != nil && o.generation == o.Session.Generation() }

// Bytes returns the size of the definitions that are shown.
func (o *Offer) Bytes() int { return o.bytes }

// SizeOf returns the size of definitions in a request.
func SizeOf(definitions []llm.Tool) (bytes int) {
	const framing = 80 // the JSON around each
	for _, d := range definitions {
		bytes += framing + len(d.Name) + len(d.Description) + len(d.InputSchema)
	}
	return bytes
}

// Resolve returns the tool that a model calls by name. Its error is fit for the model.
func (o *Offer) Resolve(name string) (Tool, error) {
	if t := o.callable[name]; t != nil {
		return t, nil
	}
	return o.Lookup(name)
}

// Lookup is like Resolve, among Servers and Own alone.
func (o *Offer) Lookup(name string) (Tool, error) {
	if slices.ContainsFunc(o.Own, func(t session.Tool) bool { return t.Alias == name }) {
		return o.callable[name], nil
	}
	if refusal := o.withheld[name]; refusal != nil {
		return nil, refusal
	}
	t, err := o.catalog.Lookup(name)
	switch {
	case err == nil:
		return &served{o.Session, t}, nil
	case errors.Is(err, client.ErrDisconnected):
		return &unlisted{o.catalog, name}, nil
	}
	return nil, o.hint(err, name)
}

// Meant returns the name of the one tool that a mangled name can mean, or "".
func (o *Offer) Meant(name string) string { return toolview.Meant(name, o.known()) }

func (o *Offer) hint(err error, name string) error {
	if err == nil {
		return nil
	}
	return toolview.Hint(err, name, o.known())
}

// known returns the tools that the model can know of. One may come twice.
func (o *Offer) known() []session.Tool {
	tools := slices.Concat(o.Servers, o.Own)
	for _, shown := range o.Shown {
		if t := o.callable[shown.Name]; t != nil {
			tools = append(tools, t.Definition().Tool)
		}
	}
	return tools
}

// Search returns the tools among Servers that best fit a query, best first.
func (o *Offer) Search(ctx context.Context, query string, limit int) ([]session.Tool, error) {
	return o.catalog.Search(ctx, query, limit)
}
