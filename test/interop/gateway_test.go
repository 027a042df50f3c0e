package interop

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/test/interop/peer"
)

// buildGateway returns "patchbay serve" in front of a server of each era.
func buildGateway(t *testing.T) peer.Program {
	servers := map[string]args{}
	for name, p := range map[string]peer.Program{
		"everything": peer.Published(t, "everything", "stdio"), "modern": peer.TypeScript(t, "gateway_server.ts"),
	} {
		servers[name] = args{"command": p.Command, "args": p.Args, "required": true, "limits": args{"probe": "1m"}}
	}
	return buildGatewayOf(t, servers)
}

func buildGatewayOf(t *testing.T, servers map[string]args) peer.Program {
	dir := t.TempDir()
	program, config := filepath.Join(dir, "patchbay.exe"), filepath.Join(dir, "mcp.json")
	data, err := json.Marshal(args{"mcpServers": servers})
	if err == nil {
		err = os.WriteFile(config, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./cmd/patchbay")
	build.Dir = testenv.Root(t)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return peer.Program{Command: program, Args: []string{"serve", "--config", config}}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %q", part, got)
		}
	}
}

// TestGateway has its HTTP clients share one gateway. They take turns, since
// server-everything on stdio cannot say which of two clients it is asking.
func TestGateway(t *testing.T) {
	t.Parallel()
	gateway := buildGateway(t)
	web := gateway
	web.Args, web.Command = append([]string{"-c", `exec "$@" --http "127.0.0.1:$PORT"`, "sh"}, gateway.Argv()...), "sh"
	url := web.Serve(t).URL + "/mcp"

	for _, test := range []struct {
		name, flavour string
		target        []string
	}{
		{"typescript 1.0.4, HTTP+SSE", "sdk2024", []string{url}},
		{"typescript 2, handshake, http", "handshake", []string{url}},
		{"typescript 2, modern, http", "modern", []string{url}},
		{"typescript 2, handshake, stdio", "handshake", gateway.Argv()},
		{"typescript 2, modern, stdio", "modern", gateway.Argv()},
	} {
		t.Run(test.name, func(t *testing.T) {
			var seen struct{ Era, Tools, Everything, Modern, EverythingAsks, ModernAsks string }
			out := peer.TypeScript(t, "gateway_client.ts", test.flavour).With(test.target...).Output(t)
			if err := json.Unmarshal(out, &seen); err != nil {
				t.Fatalf("%v in %s", err, out)
			}
			wantParts(t, seen.Tools, "everything__get-sum", "modern__greet")
			wantParts(t, seen.Everything, awkward)
			wantParts(t, seen.Modern, awkward)
			if test.flavour == "sdk2024" { // its revision has no elicitation
				wantParts(t, seen.ModernAsks, "error: ", "elicitation")
				return
			}
			wantParts(t, seen.Era, map[string]string{"modern": modern, "handshake": handshake}[test.flavour])
			wantParts(t, seen.EverythingAsks, "Name: typescript")
			wantParts(t, seen.ModernAsks, `"accept"`, `{"name":"typescript"}`)
		})
	}

	t.Run("inspector", func(t *testing.T) {
		inspect := func(args ...string) string {
			return string(peer.Inspector(t, url, "--protocol-era", "auto", "--method").With(args...).Output(t))
		}
		wantParts(t, inspect("tools/list"), "everything__echo", "modern__echo")
		wantParts(t, inspect("tools/call", "--tool-name", "everything__get-sum", "--tool-arg", "a=20", "b=22"), "42")
		wantParts(t, inspect("tools/call", "--tool-name", "modern__echo", "--tool-arg", "text=through"), "through")
		wantParts(t, inspect("prompts/get", "--prompt-name", "everything__simple-prompt"), "simple prompt")
		wantParts(t, inspect("resources/read", "--uri", "demo://resource/dynamic/text/1"), "Resource 1")
	})

	// What only the older upstream has: visits that come as an error, and a tool that must be a task.
	for _, revision := range []string{handshake, modern} {
		t.Run("patchbay "+revision, func(t *testing.T) {
			d := newDesk(t)
			s := connect(t, d.handlers, host.Server{Name: "peer", URL: url, Protocol: revision})
			wantText(t, s, "peer:everything__trigger-sampling-request", args{"prompt": "Name a colour"}, "ochre")
			wantText(t, s, "peer:everything__trigger-url-elicitation", args{"url": "https://login.example/" + revision, "errorPath": true}, `"accept"`)
			d.wantLinks(t, "modelcontextprotocol.io", "login.example")
			if r := s.Call(peer.Context(t), "peer:everything__simulate-research-query", args{"topic": "owls", "ambiguous": true}); r.Outcome != client.OK {
				t.Error(r.Err)
			} else {
				wantParts(t, r.Text(), "owls")
			}
		})
	}
}
