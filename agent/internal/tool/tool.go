// Package tool is the one interface behind which every kind of tool stands: a
// Session's, tool search, Go functions, sub-agents, kept results, scripts. The
// agent's loop validates, approves, counts, reports and suspends the calls of
// all of them alike.
package tool

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A Tool is something that a model can call. It is safe for concurrent use.
type Tool interface {
	Definition() Definition
	// Run runs on a goroutine of its own, and returns promptly once ctx ends. It
	// must have finished with the call's Host by then. A panic fails the call.
	Run(ctx context.Context, c *Call) client.Result
}

// A Shaper is a Tool that decides how it, and the others, are offered.
type Shaper interface {
	// Shape is called whenever an Offer is built, in place of listing the tool.
	Shape(ctx context.Context, o *Offer) error
}

// A Wrapper is a Tool whose calls stand for calls of another, which is the one
// that is approved, run and reported.
type Wrapper interface {
	Unwrap(args json.RawMessage) (name string, inner json.RawMessage, err error)
}

// A Definition describes a tool, and says how the loop treats its calls.
type Definition struct {
	session.Tool

	// Quiet calls need no approval: they only read what the agent has already,
	// or act through nested calls.
	Quiet bool
	// Guarded calls are validated and audited by the Session, whose interceptors
	// may change their arguments. The tool passes the final ones to [Host.Confirm].
	Guarded bool
	// Ruled tools are the program's own, which the Session's policy and audit cover.
	Ruled bool
	// Lenient tools check their own arguments.
	Lenient bool
	// Paged tools bound their own results, which are never kept or cut.
	Paged bool
}

// Define describes a tool that belongs to no server.
func Define(name, description string, inputSchema json.RawMessage) Definition {
	return Definition{Tool: session.Tool{
		Tool:          mcp.Tool{Name: name, Description: description, InputSchema: inputSchema},
		QualifiedName: name, Alias: name,
	}}
}

// A Call is one run of a tool. A call that was suspended is run again from the
// top, in any process. So is one that had made notes or nested calls when its
// process died.
type Call struct {
	ID        string
	Arguments json.RawMessage // an object that fits the tool's schema, unless it is Guarded or Lenient
	Offer     *Offer          // of the step that the call is run in
	Host      Host

	// Notes is what earlier runs of this call gave to [Host.Note].
	Notes []json.RawMessage
	// Checkpoint is that of the [*client.Suspended] that the last run ended with.
	Checkpoint *client.Checkpoint
	// CanWait says that the turn can be suspended.
	CanWait bool
}

// A Host is the loop, as a running call sees it. It is safe for concurrent use.
type Host interface {
	// Start begins an ordinary call of a tool that [Offer.Lookup] finds, and returns
	// at once. Calls are approved and reported in the order of Start. The Handle is
	// done when the call has ended or [Waits] for a person. One that still waits
	// when Run has a final result is dropped.
	//
	// The key names it within this call, across runs. For a key that was used
	// before, Start gives the result that is stored, or goes on with a call that
	// has been answered. Nothing is sent twice. Another name or other arguments
	// under the same key fail with ErrDiverged.
	Start(ctx context.Context, key, name string, args json.RawMessage) *client.Handle

	// Note adds valid JSON to the call's own journal. It is stored with the turn,
	// at the latest before the next nested call is sent.
	Note(entry json.RawMessage)

	// Progress reports how far the call has come. It never blocks.
	Progress(mcp.Progress)

	// Confirm decides on the final arguments of a Guarded or Ruled call. An error
	// ends the call. Otherwise approved says whether the approval that policy may
	// demand has been given.
	Confirm(ctx context.Context, p call.Proposal) (approved bool, err error)
}

// ErrDiverged means that a call that is run again did not repeat a nested call.
var ErrDiverged = errors.New("the call differs from the one that was made here before")

// Suspend is the result of a call that can do no more until its nested calls
// have their answers. Their questions become the turn's.
func Suspend() client.Result { return client.Failed(&client.Suspended{}) }

// Waits reports whether r is that of a call that has not ended, but waits.
func Waits(r client.Result) bool {
	_, suspended := errors.AsType[*client.Suspended](r.Err)
	return suspended && r.Outcome == client.Canceled
}

// Text returns the result of a call that gave text, or else failed with err.
func Text(text string, err error) client.Result {
	if err != nil {
		return client.Result{Outcome: client.ToolError, Err: err}
	}
	return client.Result{Outcome: client.OK, Value: &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(text)}}}
}

// New returns the Tool that run implements.
func New(d Definition, run func(context.Context, *Call) client.Result) Tool { return &simple{d, run} }

type simple struct {
	definition Definition
	run        func(context.Context, *Call) client.Result
}

func (s *simple) Definition() Definition                         { return s.definition }
func (s *simple) Run(ctx context.Context, c *Call) client.Result { return s.run(ctx, c) }

// A Handle carries a Tool through the public API without showing it: agent.Tool
// has the same underlying type.
type Handle struct{ tool Tool }

// Wrap returns a Handle on t.
func Wrap(t Tool) Handle { return Handle{t} }

// Open undoes [Wrap]. The zero Handle gives nil.
func Open(h Handle) Tool { return h.tool }
