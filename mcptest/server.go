package mcptest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/line"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// Server is a scripted MCP server of one revision. Unlike one from package server
// it checks nothing and sends whatever its scripts say, so it can stand in for a
// server that misbehaves. Give it to a host as InProcess. Its fields must not be
// changed once it serves.
type Server struct {
	// Protocol is the revision that it speaks, by default the newest.
	Protocol string
	// Capabilities are those that it declares, by default only tools.
	Capabilities *mcp.ServerCapabilities
	// Tools holds the script of each tool, by name.
	Tools map[string]Script
	// Definitions describe some of the Tools. The others take any object.
	Definitions []mcp.Tool
	// Methods holds scripts for other requests. They can also replace the server's
	// own handling of the opening, tools/list and tools/call.
	Methods map[string]Script

	mu       sync.Mutex
	received []Message
}

// Message is a request or notification that a [Server] received.
type Message struct {
	ID     json.RawMessage // nil in a notification
	Method string
	Params json.RawMessage
}

// Received returns the messages with the given method so far, over all
// connections, or every message if method is empty.
func (s *Server) Received(method string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(m Message) bool { return method != "" && m.Method != method })
}

// Serve serves one connection until in ends, ctx ends or a script crashes it.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	rev := revision.Find(cmp.Or(s.Protocol, revision.Newest(true).Version))
	if rev == nil {
		return errors.New("mcptest: no such protocol revision: " + s.Protocol)
	}
	ctx, end := context.WithCancelCause(ctx)
	c := &connection{out: out, end: end, running: map[string]context.CancelFunc{}, asked: map[string]chan codec.Envelope{}}
	var scripts sync.WaitGroup
	defer scripts.Wait()
	defer end(nil)

	// The reader ends when the caller closes in, as a client does once Serve returns.
	messages := make(chan codec.Envelope)
	go func() {
		lines := line.NewReader(in, codec.DefaultMaxBytes)
		for ctx.Err() == nil {
			data, _, err := lines.Next()
			if err != nil {
				end(err)
			} else if env, err := codec.Parse(bytes.Clone(data), codec.DefaultMaxDepth); err == nil {
				select {
				case messages <- env:
				case <-ctx.Done():
				}
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		case env := <-messages:
			if env.Method == nil {
				c.answered(env)
				continue
			}
			x := &Exchange{Message: Message{ID: env.ID, Method: string(env.Method), Params: env.Params}, conn: c, rev: rev}
			s.mu.Lock()
			s.received = append(s.received, x.Message)
			s.mu.Unlock()
			if x.ID != nil {
				ctx := c.begin(ctx, x.ID)
				scripts.Go(func() { x.run(ctx, s.script(x)) })
			} else if x.Method == mcp.NotifyCancelled {
				c.cancel(x.Param("requestId"))
			}
		}
	}
}

func (s *Server) script(x *Exchange) Script {
	caps := cmp.Or(s.Capabilities, &mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
	info := mcp.Implementation{Name: "mcptest", Version: "1"}
	switch script := s.Methods[x.Method]; {
	case script != nil:
		return script
	case x.Method == mcp.MethodDiscover && x.rev.Stateless:
		result := mcp.DiscoverResult{SupportedVersions: []string{x.rev.Version}, Capabilities: *caps, TTLMs: new(int64), CacheScope: mcp.CachePrivate}
		_ = result.Meta.Set(mcp.MetaServerInfo, info) // it always encodes
		return Respond(result)
	case x.Method == mcp.MethodInitialize && !x.rev.Stateless:
		return Respond(mcp.InitializeResult{ProtocolVersion: x.rev.Version, Capabilities: *caps, ServerInfo: info})
	case x.Method == mcp.MethodPing && !x.rev.Stateless:
		return Respond(mcp.Result{})
	case x.Method == mcp.MethodListTools:
		return Respond(s.listing(x.rev))
	case x.Method == mcp.MethodCallTool:
		name := codec.Unquote(x.Param("name"))
		if script := s.Tools[name]; script != nil {
			return script
		}
		return Respond(mcp.Errorf(mcp.CodeInvalidParams, "unknown tool %q", name))
	}
	return Respond(mcp.Errorf(mcp.CodeMethodNotFound, "unknown method %q", x.Method))
}

func (s *Server) listing(rev *revision.Revision) (result mcp.ListToolsResult) {
	if rev.Stateless {
		result.TTLMs, result.CacheScope = new(int64), mcp.CachePrivate
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		tool := mcp.Tool{Name: name}
		if i := slices.IndexFunc(s.Definitions, func(t mcp.Tool) bool { return t.Name == name }); i >= 0 {
			tool = s.Definitions[i]
		}
		if tool.InputSchema == nil {
			tool.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		result.Tools = append(result.Tools, tool)
	}
	return result
}
