package interop

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	markclient "github.com/mark3labs/mcp-go/client"
	markmcp "github.com/mark3labs/mcp-go/mcp"
	official "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay/patchbay/test/interop/peer"
)

// report is what another SDK's client saw of our server: the names of its tools,
// and the text that each gave, after "error: " for a tool error.
type report struct {
	Tools                       []string
	Protocol, Echo, Fail, Greet string
}

// A driver connects to a URL or runs a command line, and reports.
type driver func(t *testing.T, target []string) report

// TestTheirClients has all the HTTP clients, of whatever era, share one process.
func TestTheirClients(t *testing.T) {
	url := peer.Go(t, "patchbay", "http").Serve(t).URL + "/mcp"
	targets := map[string][]string{"stdio": peer.Go(t, "patchbay", "stdio").Argv(), "http": {url}}
	for _, test := range []struct {
		name     string
		drive    driver
		protocol string
		greet    string // empty for a client that answers no questions
	}{
		{"typescript 2", script(peer.TypeScript(t, "client.ts", "modern")), modern, "hello typescript"},
		{"typescript 2, handshake", script(peer.TypeScript(t, "client.ts", "handshake")), handshake, "hello typescript"},
		{"typescript 1.32", script(peer.TypeScript(t, "client.ts", "sdk1")), handshake, "hello typescript"},
		{"typescript 1.0.4", script(peer.TypeScript(t, "client.ts", "sdk2024")), oldest, ""}, // its HTTP is HTTP+SSE
		{"python", script(peer.Python(t, "client.py", "auto")), modern, "hello python"},
		{"python, handshake", script(peer.Python(t, "client.py", "legacy")), handshake, "hello python"},
		{"official go", officialClient(""), modern, "hello go"},
		{"official go, handshake", officialClient(handshake), handshake, "hello go"},
		{"official go, 2025-06-18", officialClient("2025-06-18"), "2025-06-18", "hello go"},
		{"mcp-go", mcpGoClient(modern), modern, ""},
		{"mcp-go, 2025-03-26", mcpGoClient("2025-03-26"), "2025-03-26", ""},
	} {
		for transport, target := range targets {
			t.Run(test.name+", "+transport, func(t *testing.T) {
				t.Parallel()
				got := test.drive(t, target)
				slices.Sort(got.Tools)
				want := report{[]string{"echo", "fail", "greet", "protocol"}, test.protocol, awkward, "error: out of order", test.greet}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
	t.Run("inspector", func(t *testing.T) {
		t.Parallel()
		out := peer.Inspector(t, url, "--protocol-era", "auto", "--method", "tools/call", "--tool-name", "protocol").Output(t)
		if !strings.Contains(string(out), modern) {
			t.Errorf("printed %s", out)
		}
	})
}

func script(program peer.Program) driver {
	return func(t *testing.T, target []string) (r report) {
		out := program.With(target...).Output(t)
		if err := json.Unmarshal(out, &r); err != nil {
			t.Fatalf("%v in %s", err, out)
		}
		return r
	}
}

func marked(text string, isError bool) string {
	if isError {
		return "error: " + text
	}
	return text
}

func officialClient(version string) driver {
	return func(t *testing.T, target []string) report {
		ctx := peer.Context(t)
		var transport official.Transport = &official.StreamableClientTransport{Endpoint: target[0]}
		if len(target) > 1 {
			transport = &official.CommandTransport{Command: exec.Command(target[0], target[1:]...)}
		}
		c, err := official.NewClient(&official.Implementation{Name: "official", Version: "1"}, &official.ClientOptions{
			ElicitationHandler: func(context.Context, *official.ElicitRequest) (*official.ElicitResult, error) {
				return &official.ElicitResult{Action: "accept", Content: args{"name": "go"}}, nil
			},
		}).Connect(ctx, transport, &official.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		call := func(name string, input args) string {
			result, err := c.CallTool(ctx, &official.CallToolParams{Name: name, Arguments: input})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			return marked(result.Content[0].(*official.TextContent).Text, result.IsError)
		}
		r := report{Protocol: call("protocol", args{}), Echo: call("echo", args{"text": awkward}), Fail: call("fail", args{}), Greet: call("greet", args{})}
		for tool, err := range c.Tools(ctx, nil) {
			if err != nil {
				t.Fatal(err)
			}
			r.Tools = append(r.Tools, tool.Name)
		}
		return r
	}
}

func mcpGoClient(version string) driver {
	return func(t *testing.T, target []string) report {
		ctx := peer.Context(t)
		var c *markclient.Client
		var err error
		if len(target) > 1 {
			c, err = markclient.NewStdioMCPClient(target[0], nil, target[1:]...)
		} else {
			c, err = markclient.NewStreamableHttpClient(target[0])
		}
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if err := c.Start(ctx); err != nil {
			t.Fatal(err)
		}
		hello := markmcp.InitializeParams{ProtocolVersion: version, ClientInfo: markmcp.Implementation{Name: "mcp-go", Version: "1"}}
		if _, err := c.Initialize(ctx, markmcp.InitializeRequest{Params: hello}); err != nil {
			t.Fatal(err)
		}
		call := func(name string, input args) string {
			result, err := c.CallTool(ctx, markmcp.CallToolRequest{Params: markmcp.CallToolParams{Name: name, Arguments: input}})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			return marked(markmcp.GetTextFromContent(result.Content[0]), result.IsError)
		}
		r := report{Protocol: call("protocol", args{}), Echo: call("echo", args{"text": awkward}), Fail: call("fail", args{})}
		list, err := c.ListTools(ctx, markmcp.ListToolsRequest{})
		if err != nil {
			t.Fatal(err)
		}
		for _, tool := range list.Tools {
			r.Tools = append(r.Tools, tool.Name)
		}
		return r
	}
}
