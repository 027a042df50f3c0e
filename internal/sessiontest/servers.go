// Package sessiontest has the servers and checks that the tests of packages session
// and host share.
package sessiontest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// Text is the arguments of echo.
type Text struct {
	Text string `json:"text"`
}

// None is the arguments of a tool that takes none.
type None struct{}

// Nap is the arguments of nap.
type Nap struct {
	Millis int `json:"millis"`
}

// AddTool adds a tool that answers with text.
func AddTool[In any](srv *server.Server, name string, run func(context.Context, In) (string, error)) {
	AddDefined(srv, mcp.Tool{Name: name}, run)
}

// AddDefined is AddTool with a whole definition.
func AddDefined[In any](srv *server.Server, def mcp.Tool, run func(context.Context, In) (string, error)) {
	Check(server.AddTool(srv, def, func(ctx context.Context, _ *server.Request, in In) (string, error) { return run(ctx, in) }))
}

// Done is a tool that does nothing.
func Done(context.Context, None) (string, error) { return "done", nil }

// NewServer has the tools echo, which answers "name says text", fail, nap, and
// one that does nothing for each of more.
func NewServer(name string, more ...string) *server.Server {
	srv := server.New(server.Options{Name: name, Version: "1"})
	AddTool(srv, "echo", func(_ context.Context, in Text) (string, error) { return name + " says " + in.Text, nil })
	AddTool(srv, "fail", func(context.Context, None) (string, error) { return "", errors.New("no luck") })
	AddTool(srv, "nap", func(ctx context.Context, in Nap) (string, error) {
		select {
		case <-time.After(time.Duration(in.Millis) * time.Millisecond):
			return fmt.Sprint(name, in.Millis), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	for _, tool := range more {
		AddTool(srv, tool, Done)
	}
	return srv
}

// Plain is a bare server of the handshake era, for what package server will
// not do: tools with any name, and notices of changes that never happened. Each
// tool answers with its qualified name, but one named probes with their count.
type Plain struct {
	Name     string
	Tools    []mcp.Tool
	Restless bool // it announces a change after every listing

	Probes, Lists atomic.Int32
}

// Serve serves one connection.
func (p *Plain) Serve(_ context.Context, in io.Reader, out io.Writer) error {
	for dec := json.NewDecoder(in); ; {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name string }
		}
		if err := dec.Decode(&m); err != nil {
			return err
		}
		reply := func(member string) { fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, member) }
		switch m.Method {
		case "initialize":
			reply(`"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"plain","version":"1"}}`)
		case "tools/list":
			p.Lists.Add(1)
			reply(fmt.Sprintf(`"result":{"tools":%s}`, Must(json.Marshal(p.Tools))))
			if p.Restless {
				fmt.Fprintln(out, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			}
		case "tools/call":
			answer := p.Name + ":" + m.Params.Name
			if m.Params.Name == "probes" {
				answer = fmt.Sprint(p.Probes.Load())
			}
			reply(fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}]}`, Must(json.Marshal(answer))))
		case "server/discover":
			p.Probes.Add(1)
			reply(`"error":{"code":-32601,"message":"no such method"}`)
		}
	}
}

// ManyTools returns a server with the tools t0, t1 and so on.
func ManyTools(name string, n int) *Plain {
	p := &Plain{Name: name}
	for i := range n {
		p.Tools = append(p.Tools, mcp.Tool{Name: fmt.Sprint("t", i), Description: "Does a thing", InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	return p
}

// Late is a server that takes a while to start.
type Late struct {
	client.StreamServer
	Delay time.Duration
}

// Serve serves one connection.
func (l Late) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	select {
	case <-time.After(l.Delay):
		return l.StreamServer.Serve(ctx, in, out)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Library has a resource, a template, a prompt and completion, all of which
// answer with its name.
func Library(name string) *Rig {
	srv := server.New(server.Options{Name: name, Complete: func(_ context.Context, _ *server.Request, p *mcp.CompleteParams) (*mcp.Completion, error) {
		return &mcp.Completion{Values: []string{name + " " + p.Ref.Name + p.Ref.URI}}, nil
	}})
	read := func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: name}}}, nil
	}
	Check(srv.AddResource(mcp.Resource{Name: "own", URI: name + "://own"}, read))
	Check(srv.AddResource(mcp.Resource{Name: "common", URI: "any://common"}, read))
	Check(srv.AddTemplate(mcp.ResourceTemplate{Name: "page", URITemplate: name + "://page/{n}"}, read))
	Check(srv.AddPrompt(mcp.Prompt{Name: "say.hi"}, func(context.Context, *server.Request, map[string]string) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: name}, nil
	}))
	Check(server.AddTool(srv, mcp.Tool{Name: "log"}, func(_ context.Context, req *server.Request, _ None) (string, error) {
		return string(req.LogLevel()), req.Log(mcp.LogMessage{Level: mcp.LogError, Data: []byte(`"noted"`)})
	}))
	return &Rig{Server: srv}
}
