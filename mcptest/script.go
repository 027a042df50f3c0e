package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// A Script handles one request to a [Server], on a goroutine of its own. Its
// context ends if the client cancels. What it returns is the response:
//
//   - nil sends none;
//   - a string is a tool result with that text;
//   - an *mcp.Error is a protocol error, and any other error a tool error;
//   - anything else, such as a json.RawMessage, is encoded as the result.
type Script func(ctx context.Context, x *Exchange) any

// Respond returns a Script that gives the responses in turn, and then the last
// one again and again.
func Respond(first any, more ...any) Script {
	responses := append([]any{first}, more...)
	var next atomic.Int64
	return func(context.Context, *Exchange) any { return responses[min(int(next.Add(1)), len(responses))-1] }
}

// Hang is a Script that never responds.
func Hang(ctx context.Context, _ *Exchange) any {
	<-ctx.Done()
	return nil
}

// Crash is a Script that ends the connection.
func Crash(_ context.Context, x *Exchange) any {
	x.conn.end(errCrashed)
	return nil
}

// Exchange is the request that a [Script] is handling.
type Exchange struct {
	Message
	conn *connection
	rev  *revision.Revision
}

// Param follows a path of member names through the params, and returns nil if it
// leads nowhere.
func (x *Exchange) Param(path ...string) json.RawMessage { return codec.Get(x.Params, path...) }

// Send writes text and a newline to the client, whatever the text is.
func (x *Exchange) Send(text string) { x.conn.write([]byte(text)) }

// Notify sends a notification. Params are a value that encodes to an object, raw
// JSON or nil; anything else ends the connection.
func (x *Exchange) Notify(method string, params any) {
	x.conn.write(codec.AppendNotification(nil, method, x.encode(params)))
}

// Progress reports progress under the request's token.
func (x *Exchange) Progress(progress float64) {
	x.Notify(mcp.NotifyProgress, mcp.Progress{Token: x.Param("_meta", mcp.MetaProgressToken), Progress: progress})
}

// Ask sends a request to the client, as servers up to 2025-11-25 do, and waits
// for its result. An error from the client is an *mcp.Error.
func (x *Exchange) Ask(ctx context.Context, method string, params any) (json.RawMessage, error) {
	c, answer := x.conn, make(chan codec.Envelope, 1)
	c.mu.Lock()
	id := len(c.asked)
	c.asked[strconv.Itoa(id)] = answer
	c.mu.Unlock()
	c.write(append(codec.AppendRaw(codec.AppendRequest(nil, int64(id), method), x.encode(params)), '}'))
	select {
	case env := <-answer:
		if env.Error != nil {
			return nil, codec.DecodeError(env.Error)
		}
		return env.Result, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (x *Exchange) encode(v any) []byte {
	object, err := codec.Arguments(v, codec.DefaultMaxDepth)
	if err != nil {
		x.conn.end(fmt.Errorf("mcptest: the script for %s: %w", x.Method, err))
		return []byte("{}")
	}
	return object
}

func (x *Exchange) run(ctx context.Context, script Script) {
	defer x.conn.cancel(x.ID)
	response := script(ctx, x)
	switch v := response.(type) {
	case nil:
		return
	case *mcp.Error:
		x.conn.write(codec.AppendError(nil, x.ID, v))
		return
	case error:
		response = mcp.CallToolResult{Content: []mcp.Content{mcp.Text(v.Error())}, IsError: true}
	case string:
		response = mcp.CallToolResult{Content: []mcp.Content{mcp.Text(v)}}
	}
	result := x.encode(response)
	frame := append(codec.AppendResponse(nil, x.ID), '{')
	if x.rev.Stateless && codec.Get(result, "resultType") == nil {
		frame = append(frame, `"resultType":"complete"`...)
	}
	x.conn.write(append(codec.AppendMembers(frame, result), "}}"...))
}

// connection is the state of one call of [Server.Serve].
type connection struct {
	end context.CancelCauseFunc

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	running map[string]context.CancelFunc  // by the client's request id
	asked   map[string]chan codec.Envelope // by the server's
}

func (c *connection) write(data []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.out.Write(append(data, '\n')); err != nil {
		c.end(err)
	}
}

func (c *connection) begin(ctx context.Context, id []byte) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, c.running[string(id)] = context.WithCancel(ctx)
	return ctx
}

func (c *connection) cancel(id []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.running[string(id)]; cancel != nil {
		cancel()
		delete(c.running, string(id))
	}
}

func (c *connection) answered(env codec.Envelope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case c.asked[string(env.ID)] <- env:
	default:
	}
}
