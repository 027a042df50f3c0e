package interop

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/test/interop/peer"
)

// desk is the host's side of the callbacks: one set of handlers for both eras.
type desk struct {
	handlers client.Handlers
	model    *mcptest.Model
	roots    *roots.Set
	links    chan string // the hosts of the links that were shown; none is opened
}

func newDesk(t *testing.T) *desk {
	d := &desk{model: mcptest.NewModel(mcptest.Say("ochre")), links: make(chan string, 8)}
	bridge, err := sampling.NewBridge(sampling.Options{Models: []sampling.Model{{Name: "scripted", Provider: d.model}}})
	if err != nil {
		t.Fatal(err)
	}
	if d.roots, err = roots.New(filepath.Join(t.TempDir(), "my café")); err != nil {
		t.Fatal(err)
	}
	d.handlers = client.Handlers{Sampling: bridge.Handler(), Roots: d.roots.Handler(), Elicitation: elicitation.Handler{
		Form: fillRequired,
		Link: func(_ context.Context, link *elicitation.Link) (elicitation.Action, error) {
			d.links <- link.Host
			return elicitation.Accept, nil
		},
	}}
	return d
}

// fillRequired takes the first of a choice, and puts the asker's name in a text.
func fillRequired(_ context.Context, form *elicitation.Form) (elicitation.Answer, error) {
	values := args{}
	for _, field := range form.Fields {
		if field.Required && len(field.Options) > 0 {
			values[field.Name] = field.Options[0].Value
		} else if field.Required {
			values[field.Name] = "for " + form.Origin.Server
		}
	}
	return elicitation.Answer{Action: elicitation.Accept, Values: values}, nil
}

func (d *desk) wantPrompt(t *testing.T, part string) {
	t.Helper()
	if asked, _ := json.Marshal(d.model.Requests()); !strings.Contains(string(asked), part) {
		t.Errorf("the model was asked %s", asked)
	}
}

func (d *desk) wantLinks(t *testing.T, want ...string) {
	t.Helper()
	var shown []string
	for len(d.links) > 0 {
		shown = append(shown, <-d.links)
	}
	if !slices.Equal(shown, want) {
		t.Errorf("links shown: %q, want %q", shown, want)
	}
}

func TestServerEverything(t *testing.T) {
	for mode, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			s := connect(t, d.handlers, reach(t, peer.Published(t, "everything", mode), path))
			wantText(t, s, "peer:echo", args{"message": awkward}, awkward)
			wantText(t, s, "peer:get-structured-content", args{"location": "Chicago"}, "temperature")

			wantText(t, s, "peer:trigger-sampling-request", args{"prompt": "Name a colour"}, "ochre", "scripted")
			d.wantPrompt(t, "Name a colour")

			wantText(t, s, "peer:trigger-elicitation-request", nil, "for peer")
			wantText(t, s, "peer:trigger-url-elicitation", args{"url": "https://login.example/a"}, `"accept"`)
			d.wantLinks(t, "login.example")
			// By way of error -32042: first the server's own link, then the call again.
			wantText(t, s, "peer:trigger-url-elicitation", args{"url": "https://login.example/b", "errorPath": true}, `"accept"`)
			d.wantLinks(t, "modelcontextprotocol.io", "login.example")

			wantText(t, s, "peer:get-roots-list", nil, "/my%20caf%C3%A9")
			if err := d.roots.Add(filepath.Join(t.TempDir(), "added")); err != nil {
				t.Fatal(err)
			}
			eventually(t, s, "peer:get-roots-list", "/added")

			// This tool runs only as a task, and asks a question on the way.
			wantText(t, s, "peer:simulate-research-query", args{"topic": "python", "ambiguous": true},
				"Research Report: python", "**Clarification**: programming")
			wantProtocol(t, s, "peer", handshake)
		})
	}
}

func TestCallbacksOfAModernServer(t *testing.T) {
	for mode, path := range map[string]string{"stdio": "", "http": "/mcp"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			s := connect(t, d.handlers, reach(t, peer.TypeScript(t, "server.ts", mode), path))
			wantText(t, s, "peer:ask", nil, "ochre", `"name":"for peer"`, `"link":{"action":"accept"}`, "/my%20caf%C3%A9")
			d.wantPrompt(t, "Name a colour")
			d.wantLinks(t, "login.example")
			wantProtocol(t, s, "peer", modern)
		})
	}
}
