package interop

import (
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/test/interop/peer"
)

// TestTheirServers gives the client only a command or a URL, so that it has to
// find out the transport and the revision.
func TestTheirServers(t *testing.T) {
	for _, test := range []struct {
		name      string
		program   peer.Program
		path      string
		pin, want string
		cancels   bool // it has the tools "wait" and "cancelled"
	}{
		{"typescript 2, stdio", peer.TypeScript(t, "server.ts", "stdio"), "", "", modern, true},
		{"typescript 2, http", peer.TypeScript(t, "server.ts", "http"), "/mcp", "", modern, true},
		{"typescript 1.0.4, stdio", peer.TypeScript(t, "server2024.ts", "stdio"), "", "", oldest, false},
		{"typescript 1.0.4, sse", peer.TypeScript(t, "server2024.ts", "http"), "/sse", "", oldest, false},
		{"python, stdio, pinned", peer.Python(t, "server.py", "stdio"), "", handshake, handshake, true},
		{"python, http", peer.Python(t, "server.py", "http"), "/mcp", "", modern, true},
		{"python, http, pinned, redirected", peer.Python(t, "server.py", "http"), "/mcp/", handshake, handshake, true},
		{"official go, stdio", peer.Go(t, "official", "stdio"), "", "", modern, true},
		{"official go, http", peer.Go(t, "official", "http"), "/mcp", "", modern, true},
		{"official go, http with sessions", peer.Go(t, "official", "sessions"), "/mcp", "", handshake, true},
		{"official go, http, 2025-06-18", peer.Go(t, "official", "sessions"), "/mcp", "2025-06-18", "2025-06-18", true},
		{"official go, http, 2025-03-26", peer.Go(t, "official", "sessions"), "/mcp", "2025-03-26", "2025-03-26", true},
		{"mcp-go, stdio", peer.Go(t, "mcp-go", "stdio"), "", "", modern, false},
		{"mcp-go, http", peer.Go(t, "mcp-go", "http"), "/mcp", "", modern, false},
		{"mcp-go, http, pinned", peer.Go(t, "mcp-go", "http"), "/mcp", handshake, handshake, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			server := reach(t, test.program, test.path)
			server.Protocol = test.pin
			s := connect(t, client.Handlers{}, server)
			wantText(t, s, "peer:echo", args{"text": awkward}, awkward)
			if test.cancels {
				startWorking(t, s, "peer:wait", nil).Cancel("enough")
				eventually(t, s, "peer:cancelled", "1")
			}
			wantProtocol(t, s, "peer", test.want)
		})
	}
}

// A server that is slow to start finds both the probe and the handshake waiting.
func TestTheirServersWhenSlowToStart(t *testing.T) {
	for name, program := range map[string]peer.Program{
		"everything":       peer.Published(t, "everything", "stdio"),
		"typescript 2":     peer.TypeScript(t, "server.ts", "stdio"),
		"typescript 1.0.4": peer.TypeScript(t, "server2024.ts", "stdio"),
		"python":           peer.Python(t, "server.py", "stdio"),
		"official go":      peer.Go(t, "official", "stdio"),
		"mcp-go":           peer.Go(t, "mcp-go", "stdio"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := peer.Program{Command: "sh", Args: []string{"-c", `sleep 1.5; exec "$@"`, "sh"}}.With(program.Argv()...).Stdio("peer")
			server.Limits.Probe = time.Second
			input := args{"text": awkward}
			if name == "everything" {
				input = args{"message": awkward}
			}
			wantText(t, connect(t, client.Handlers{}, server), "peer:echo", input, awkward)
		})
	}
}

func TestCatalogueFollowsAModernServer(t *testing.T) {
	for mode, path := range map[string]string{"stdio": "", "http": "/mcp"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := connect(t, client.Handlers{}, reach(t, peer.TypeScript(t, "server.ts", mode), path))
			wantText(t, s, "peer:grow", nil)
			// Looking a tool up asks the server nothing, so only its notice can help.
			until(t, "the new tool", func() bool {
				_, err := s.Tool("peer:late")
				return err == nil
			})
		})
	}
}

func TestTheirServerAcceptsOurMirroredHeaders(t *testing.T) {
	t.Parallel()
	s := connect(t, client.Handlers{}, reach(t, peer.TypeScript(t, "server.ts", "http"), "/mcp"))
	for _, city := range []string{"Oslo", " Tromsø\n", "=?base64?YQ==?=", ""} {
		wantText(t, s, "peer:route", args{"city": city}, city)
	}
}

func TestRestartCostsOnlyTheCallsInFlight(t *testing.T) {
	everything := args{"duration": 600, "steps": 6000}
	for _, test := range []struct {
		name    string
		program peer.Program
		path    string
		echoed  string // the argument of its echo tool
		slow    string
		input   args
	}{
		{"everything, http", peer.Published(t, "everything", "streamableHttp"), "/mcp", "message", "trigger-long-running-operation", everything},
		{"everything, sse", peer.Published(t, "everything", "sse"), "/sse", "message", "trigger-long-running-operation", everything},
		{"typescript 2", peer.TypeScript(t, "server.ts", "http"), "/mcp", "text", "wait", nil},
		{"official go with sessions", peer.Go(t, "official", "sessions"), "/mcp", "text", "wait", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			service := test.program.Serve(t)
			s := connect(t, client.Handlers{}, host.Server{Name: "peer", URL: service.URL + test.path})
			wantEchoes := func() {
				t.Helper()
				var handles []*client.Handle
				for range 8 {
					handles = append(handles, s.Start(peer.Context(t), "peer:echo", args{test.echoed: "a"}))
				}
				for _, handle := range handles {
					if r := handle.Wait(t.Context()); r.Outcome != client.OK {
						t.Errorf("%v: %v", r.Outcome, r.Err)
					}
				}
			}
			wantEchoes()
			service.Kill()
			service.Start()
			wantEchoes()

			inFlight := startWorking(t, s, "peer:"+test.slow, test.input)
			service.Kill()
			if r := inFlight.Wait(peer.Context(t)); r.Outcome != client.ProtocolError || !r.MayHaveRun {
				t.Errorf("the call in flight: %+v", r)
			}
			service.Start()
			wantEchoes()
		})
	}
}
