package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// plain is a bare server of the handshake era, for what package server will
// not do: tools with any name, and notices of changes that never happened. Each
// tool answers with its qualified name, but one named probes with their count.
type plain struct {
	name     string
	tools    []mcp.Tool
	restless bool // it announces a change after every listing

	probes, lists atomic.Int32
}

func (p *plain) Serve(_ context.Context, in io.Reader, out io.Writer) error {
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
			p.lists.Add(1)
			reply(fmt.Sprintf(`"result":{"tools":%s}`, must(json.Marshal(p.tools))))
			if p.restless {
				fmt.Fprintln(out, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			}
		case "tools/call":
			answer := p.name + ":" + m.Params.Name
			if m.Params.Name == "probes" {
				answer = fmt.Sprint(p.probes.Load())
			}
			reply(fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}]}`, must(json.Marshal(answer))))
		case "server/discover":
			p.probes.Add(1)
			reply(`"error":{"code":-32601,"message":"no such method"}`)
		}
	}
}

// manyTools returns a server with the tools t0, t1 and so on.
func manyTools(name string, n int) *plain {
	p := &plain{name: name}
	for i := range n {
		p.tools = append(p.tools, mcp.Tool{Name: fmt.Sprint("t", i), Description: "Does a thing", InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	return p
}

// late is a server that takes a while to start.
type late struct {
	client.StreamServer
	delay time.Duration
}

func (l late) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	select {
	case <-time.After(l.delay):
		return l.StreamServer.Serve(ctx, in, out)
	case <-ctx.Done():
		return ctx.Err()
	}
}
