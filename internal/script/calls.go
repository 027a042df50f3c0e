package script

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// lingerTime is how long calls may go on after their script has ended. Most then
// finish, and the model need not be told that they may have run.
const lingerTime = 2 * time.Second

var errWaiting = errors.New("the script waits for a person")

// A fate is what became of a call, in the words that the model reads.
type fate string

const (
	notRun     fate = "not run"
	succeeded  fate = "succeeded"
	failed     fate = "ran and failed"
	uncertain  fate = "may have run"
	unanswered fate = "stopped at a question to the user"
)

func fateOf(r client.Result) fate {
	_, suspended := errors.AsType[*client.Suspended](r.Err)
	switch {
	case r.Outcome == client.OK:
		return succeeded
	case suspended:
		return unanswered
	case !r.MayHaveRun:
		return notRun
	case r.Outcome == client.ToolError:
		return failed
	}
	return uncertain
}

type call struct {
	Call
	line      int
	result    client.Result
	fate      fate // empty until the call has begun and ended
	delivered bool
}

// String describes the call to the model.
func (c *call) String() string {
	return fmt.Sprintf("line %d: %s %s: %s", c.line, cut(c.Name, 80), cut(string(c.Arguments[:min(len(c.Arguments), 128)]), 120), c.fate)
}

// calls are one script's tool calls. They begin in the order in which it made
// them, a limited number at a time.
type calls struct {
	start   func(context.Context, Call) *client.Handle
	atOnce  int
	canWait bool

	all     []*call
	hash    hash.Hash // of all
	queue   []*call   // not begun
	running int
	ended   chan *call
}

func newCalls(s Script, atOnce int) *calls {
	return &calls{start: s.Start, atOnce: atOnce, canWait: s.Note != nil, hash: sha256.New(), ended: make(chan *call)}
}

func (cs *calls) add(name string, args []byte, line int) {
	c := &call{Call: Call{N: len(cs.all) + 1, Name: name, Arguments: args}, line: line}
	cs.all, cs.queue = append(cs.all, c), append(cs.queue, c)
	fmt.Fprintf(cs.hash, "%q %d ", name, len(args))
	cs.hash.Write(args)
}

// digest stands for the names and arguments of all calls so far.
func (cs *calls) digest() string { return hex.EncodeToString(cs.hash.Sum(nil)[:16]) }

// launch begins as many calls as may run.
func (cs *calls) launch(ctx context.Context) {
	for ; len(cs.queue) > 0 && cs.running < cs.atOnce && ctx.Err() == nil; cs.queue = cs.queue[1:] {
		cs.begin(ctx, cs.queue[0])
	}
}

func (cs *calls) begin(ctx context.Context, c *call) {
	handle := cs.start(ctx, c.Call)
	cs.running++
	go func() {
		// The call ends with ctx, and only its own result knows if it may have run.
		c.result = handle.Wait(context.WithoutCancel(ctx))
		cs.ended <- c
	}()
}

func (cs *calls) await() *call {
	c := <-cs.ended
	cs.running--
	c.fate = fateOf(c.result)
	return c
}

// next returns the next call to finish. One that waits for a person gives its
// place to another, so that all who must be asked are asked together.
func (cs *calls) next(ctx context.Context) (*call, error) {
	for cs.running > 0 {
		c := cs.await()
		if ctx.Err() == nil && (c.fate != unanswered || !cs.canWait) {
			c.delivered = true
			return c, nil
		}
		cs.launch(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, errWaiting
}

// recall returns call n, which finished in an earlier run.
func (cs *calls) recall(ctx context.Context, n int) (*call, error) {
	i := slices.IndexFunc(cs.queue, func(c *call) bool { return c.N == n })
	if i < 0 {
		return nil, errDiverged
	}
	cs.begin(ctx, cs.queue[i])
	cs.queue = slices.Delete(cs.queue, i, i+1)
	c := cs.await()
	c.delivered = true
	return c, context.Cause(ctx)
}

// finish ends the calls that still run.
func (cs *calls) finish(cancel func()) {
	defer time.AfterFunc(lingerTime, cancel).Stop()
	for cs.running > 0 {
		cs.await()
	}
}

// forModel returns r without the content that is meant for the user alone, since a
// script can pass on whatever it gets.
func forModel(r client.Result) client.Result {
	if r.Value != nil {
		value := *r.Value
		value.Content = slices.DeleteFunc(slices.Clone(value.Content), func(c mcp.Content) bool {
			return c.Annotations != nil && len(c.Annotations.Audience) > 0 && !slices.Contains(c.Annotations.Audience, mcp.RoleAssistant)
		})
		r.Value = &value
	}
	return r
}

// textOf returns a result's text. One without any says what it has instead.
func textOf(r client.Result) string {
	if text := r.Text(); text != "" || r.Value == nil {
		return text
	}
	var lines []string
	for _, c := range r.Value.Content {
		switch c.Type {
		case mcp.ContentText:
		case mcp.ContentResourceLink:
			lines = append(lines, c.URI)
		default:
			lines = append(lines, fmt.Sprintf("[%s content, which a script cannot read]", c.Type))
		}
	}
	return strings.Join(lines, "\n")
}
