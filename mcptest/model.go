package mcptest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/llm"
)

// ErrScriptEnded is the error of a [Model] that is asked for more replies than
// it was given.
var ErrScriptEnded = errors.New("mcptest: the model's script has ended")

// A Reply is one step of a [Model]'s script.
type Reply struct {
	Text       string         // streamed word by word
	ToolCalls  []llm.ToolCall // a call without an ID is given one
	StopReason llm.StopReason // by default, what fits the reply
	Usage      llm.Usage

	// Err fails the request after Text has been streamed, as a broken stream does.
	Err error
	// Hang makes the request wait, after Text has been streamed, until its
	// context ends.
	Hang bool
	// Func, if set, computes the reply from the request, in place of the fields above.
	Func func(ctx context.Context, req *llm.Request) Reply
	// Repeat gives this reply to every later request too. With Func, one reply can so
	// serve any number of conversations.
	Repeat bool
}

// Say returns a reply that answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// CallTool returns a reply that calls one tool. The name is the one that the
// model sees, such as "calc__add", and the arguments are JSON text.
func CallTool(name, arguments string) Reply {
	return Reply{ToolCalls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
}

// A Model is an [llm.Provider] that answers from a script and records what it
// was asked. It is safe for concurrent use.
type Model struct {
	mu       sync.Mutex
	script   []Reply
	used     int // replies of the script
	requests []*llm.Request
}

// NewModel returns a model that gives one reply to each request, in order.
func NewModel(script ...Reply) *Model {
	return &Model{script: slices.Clone(script)}
}

// Requests returns the requests that the model has received, oldest first.
func (m *Model) Requests() []*llm.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Generate implements [llm.Provider].
func (m *Model) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	reply, step := m.next(req)
	for reply.Func != nil {
		reply = reply.Func(ctx, req)
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		if onDelta != nil && word != "" {
			onDelta(llm.Delta{Text: word})
		}
	}
	if reply.Hang {
		<-ctx.Done()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if reply.Err != nil {
		return nil, reply.Err
	}
	return reply.response(step), nil
}

// next records req and returns its reply and its number, counted from 1.
func (m *Model) next(req *llm.Request) (Reply, int) {
	// Callers go on to edit their history, which must not change the record.
	kept := *req
	kept.Tools = slices.Clone(req.Tools)
	kept.Messages = slices.Clone(req.Messages)
	for i := range kept.Messages {
		kept.Messages[i].Parts = slices.Clone(kept.Messages[i].Parts)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, &kept)
	step := len(m.requests)
	if m.used == len(m.script) {
		return Reply{Err: fmt.Errorf("%w: request %d, of %d scripted", ErrScriptEnded, step, len(m.script))}, step
	}
	reply := m.script[m.used]
	if !reply.Repeat {
		m.used++
	}
	return reply, step
}

func (r Reply) response(step int) *llm.Response {
	resp := &llm.Response{Message: llm.Message{Role: llm.RoleAssistant}, Model: "scripted", StopReason: llm.StopEnd, Usage: r.Usage}
	if r.Text != "" {
		resp.Message = llm.Assistant(r.Text)
	}
	for i, call := range r.ToolCalls {
		if call.ID == "" {
			call.ID = fmt.Sprintf("call_%d_%d", step, i+1)
		}
		resp.Message.Parts = append(resp.Message.Parts, call.Part())
		resp.StopReason = llm.StopToolCalls
	}
	if r.StopReason != "" {
		resp.StopReason = r.StopReason
	}
	return resp
}
