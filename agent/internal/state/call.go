package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// A Phase is how far a tool call has come.
type Phase string

// The phases.
const (
	Undecided     Phase = "undecided"
	NeedsApproval Phase = "needs_approval"
	NeedsInput    Phase = "needs_input"
	NeedsLogin    Phase = "needs_login"
	NeedsInner    Phase = "needs_inner" // calls within it wait
	Ready         Phase = "ready"
	// Started is stored before the call leaves: see [Turn.Recover].
	Started Phase = "started"
	// Done is final: the Call never changes again.
	Done Phase = "done"
)

// A Call is the record of one tool call.
type Call struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Edited    bool            `json:"edited,omitempty"` // Arguments are a person's
	Phase     Phase           `json:"phase"`

	// Shown is the arguments that were last put up for approval. They differ from
	// Arguments where an interceptor rewrites the call. Approved says that the
	// yes to them counts as the approval that policy demands.
	Shown    json.RawMessage `json:"shown,omitempty"`
	Approved bool            `json:"approved,omitempty"`
	// Unsteady says that the interceptors have made other arguments on each run.
	Unsteady bool `json:"unsteady,omitempty"`

	// What a waiting call asks.
	Question   int                `json:"question,omitempty"`
	Tool       *mcp.Tool          `json:"tool,omitempty"`
	Checkpoint *client.Checkpoint `json:"checkpoint,omitempty"`
	Login      Login              `json:"login,omitzero"`

	// The progress of a tool that makes calls of its own. Notes only grows, and so
	// do the Calls of an Inner that has no Messages.
	Notes []json.RawMessage `json:"notes,omitempty"`
	Inner *Turn             `json:"inner,omitempty"`

	// Failure, on a ready call, is why it is to be refused. Err is the same, typed,
	// within one process.
	Failure string `json:"failure,omitempty"`
	Err     error  `json:"-"`

	// A model's call ends with a Reply, and a tool's with a Result. Digest is of
	// the name and arguments that the tool gave.
	Reply  *llm.ToolResult `json:"reply,omitempty"`
	Result *Result         `json:"result,omitempty"`
	Digest []byte          `json:"digest,omitempty"`
}

// A Login is where a person logs in to a server.
type Login struct {
	Server string `json:"server"`
	URL    string `json:"url"`
}

func (c *Call) complete() bool {
	switch c.Phase {
	case Undecided, NeedsApproval, Ready, Started:
		return true
	case NeedsInput:
		return c.Checkpoint != nil
	case NeedsLogin:
		return c.Login.URL != ""
	case NeedsInner:
		return c.Inner != nil
	}
	return c.Phase == Done && (c.Reply != nil || c.Result != nil)
}

// Waiting reports whether the call waits for a person.
func (c *Call) Waiting() bool {
	return c.Phase == NeedsApproval || c.Phase == NeedsInput || c.Phase == NeedsLogin || c.Phase == NeedsInner
}

// Refuse makes the call one that fails with err, without reaching its tool.
func (c *Call) Refuse(err error) { c.Phase, c.Failure, c.Err = Ready, err.Error(), err }

// Edit gives the call a person's arguments, which are yet to be judged.
func (c *Call) Edit(args json.RawMessage) {
	c.Phase, c.Arguments, c.Edited = Undecided, args, true
	c.Shown, c.Approved, c.Unsteady, c.Tool = nil, false, false, nil
}

// Finish ends the call, and drops what only an open one needs.
func (c *Call) Finish(reply *llm.ToolResult, result *Result) {
	*c = Call{ID: c.ID, Name: c.Name, Arguments: c.Arguments, Edited: c.Edited, Digest: c.Digest, Phase: Done, Reply: reply, Result: result}
}

// MayHaveRun is what a model is told of a call whose effect is unknown.
const MayHaveRun = "The tool may have run all the same: check before trying again."

const lost = "The host was interrupted during this call, and its result is lost."

func lostResult() *Result {
	return &Result{Outcome: client.ProtocolError, Error: lost, MayHaveRun: true}
}

func (c *Call) replyNow() *llm.ToolResult {
	text := "Not run: the turn ended before this call could start."
	switch {
	case c.Phase == Done:
		return c.Reply
	case c.Phase == Started:
		text = lost + " " + MayHaveRun
	case c.Inner != nil:
		text = strings.TrimSpace("Not finished: the turn ended in the middle of this call. " + c.Inner.Effects())
	case c.Checkpoint != nil:
		text = "Not finished: the tool asked the user a question, and the turn ended without an answer."
	case c.Phase == NeedsApproval:
		text = "Not run: the user has not approved this call."
	case c.Phase == NeedsLogin:
		text = "Not run: the user has not logged in to the server."
	}
	return &llm.ToolResult{CallID: c.ID, Parts: []llm.Part{llm.Text(text)}, IsError: true}
}

// Effects tells a model which tools an unfinished inner turn has called, so that
// it does not take a failure to mean that nothing happened.
func (t *Turn) Effects() string {
	const most = 20
	var names []string
	for _, m := range t.Messages[:max(len(t.Messages)-min(len(t.Calls), 1), 0)] { // the open step's are in Calls
		for _, call := range m.ToolCalls() {
			names = append(names, call.Name)
		}
	}
	for _, c := range t.Calls {
		if c.Phase == Done || c.Phase == Started || c.Inner != nil {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "It had already made these calls, which may have taken effect: " + strings.Join(names, ", ") + "."
}

// A Result is a [client.Result] as JSON. Of its error it keeps the text, and
// whether the call was refused or waits for a person.
type Result struct {
	Outcome    client.Outcome      `json:"outcome"`
	Value      *mcp.CallToolResult `json:"value,omitempty"`
	Error      string              `json:"error,omitempty"`
	MayHaveRun bool                `json:"mayHaveRun,omitempty"`
	Refused    bool                `json:"refused,omitempty"`
	Suspended  bool                `json:"suspended,omitempty"`
}

// ResultOf returns r as data.
func ResultOf(r client.Result) *Result {
	data := &Result{Outcome: r.Outcome, Value: r.Value, MayHaveRun: r.MayHaveRun}
	if r.Err != nil {
		_, data.Suspended = errors.AsType[*client.Suspended](r.Err)
		data.Error, data.Refused = r.Err.Error(), errors.Is(r.Err, client.ErrRefused)
	}
	return data
}

// Client undoes [ResultOf].
func (r *Result) Client() client.Result {
	result := client.Result{Outcome: r.Outcome, Value: r.Value, MayHaveRun: r.MayHaveRun}
	switch {
	case r.Suspended:
		result.Err = &client.Suspended{}
	case r.Refused:
		result.Err = refusal(r.Error)
	case r.Outcome != client.OK:
		result.Err = errors.New(r.Error)
	}
	return result
}

type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return client.ErrRefused }
