package interop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/test/interop/peer"
)

func TestFiveServersInOneSession(t *testing.T) {
	dir := t.TempDir()
	note := filepath.Join(dir, "note.txt")
	if err := os.WriteFile(note, []byte(awkward), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := roots.New(dir) // the file server asks for these at once, with id 0
	if err != nil {
		t.Fatal(err)
	}
	s := connect(t, client.Handlers{Roots: set.Handler()},
		peer.Published(t, "everything", "stdio").Stdio("everything"),
		peer.Published(t, "filesystem", dir).Stdio("fs"),
		peer.Published(t, "memory").Stdio("memory"),
		peer.TypeScript(t, "server.ts", "stdio").Stdio("ts"),
		peer.Python(t, "server.py", "stdio").Stdio("py"))
	for server, version := range map[string]string{"everything": handshake, "fs": handshake, "memory": handshake, "ts": modern, "py": modern} {
		wantProtocol(t, s, server, version)
	}

	t.Run("fan-out", func(t *testing.T) {
		ctx := peer.Context(t)
		// The first two calls end only when they are cancelled, after all the others.
		handles := []*client.Handle{startWorking(t, s, "ts:wait", nil), startWorking(t, s, "py:wait", nil)}
		calls := []struct {
			tool    string
			input   args
			outcome client.Outcome
			text    string
		}{
			{"ts:wait", nil, client.Canceled, ""},
			{"py:wait", nil, client.Canceled, ""},
			{"everything:get-sum", args{"a": 19, "b": 23}, client.OK, "42"},
			{"fs:read_text_file", args{"path": note}, client.OK, awkward},
			{"memory:create_entities", args{"entities": []args{{"name": "oak", "entityType": "tree", "observations": []string{}}}}, client.OK, "oak"},
			{"ts:echo", args{"text": "from ts"}, client.OK, "from ts"},
			{"py:echo", args{"text": "from py"}, client.OK, "from py"},
			{"fs:read_text_file", args{"path": filepath.Join(dir, "absent")}, client.ToolError, "ENOENT"},
			{"ts:fail", nil, client.ToolError, "out of order"},
			{"memory:absent", nil, client.ProtocolError, "absent"},
		}
		for _, call := range calls[2:] {
			handles = append(handles, s.Start(ctx, call.tool, call.input))
		}
		var order []int
		for i, r := range session.Completed(ctx, handles...) {
			if r.Outcome != calls[i].outcome || !strings.Contains(r.Text(), calls[i].text) {
				t.Errorf("%s: %v, %q, %v", calls[i].tool, r.Outcome, r.Text(), r.Err)
			}
			if order = append(order, i); len(order) >= len(calls)-2 && len(order) < len(calls) {
				handles[len(calls)-1-len(order)].Cancel("enough")
			}
		}
		if len(order) != len(calls) || !slices.Equal(order[len(calls)-2:], []int{1, 0}) {
			t.Errorf("order of completion: %v", order)
		}
		eventually(t, s, "ts:cancelled", "1")
		eventually(t, s, "py:cancelled", "1")
		wantText(t, s, "memory:read_graph", nil, "oak")
	})

	t.Run("deadline", func(t *testing.T) {
		r := s.Call(peer.Context(t), "everything:trigger-long-running-operation", args{"duration": 60, "steps": 1}, client.WithTimeout(time.Second))
		if r.Outcome != client.ProtocolError || !errors.Is(r.Err, context.DeadlineExceeded) || !r.MayHaveRun {
			t.Errorf("got %+v", r)
		}
	})

	t.Run("bad arguments", func(t *testing.T) {
		for _, tool := range []string{"everything:get-sum", "fs:read_text_file", "memory:create_entities", "ts:echo", "py:echo"} {
			r := s.Call(peer.Context(t), tool, nil)
			if invalid, ok := errors.AsType[*mcp.ValidationError](r.Err); r.Outcome != client.ToolError || !ok || invalid.Violations[0].Keyword != "required" {
				t.Errorf("%s: %+v", tool, r)
			}
		}
	})

	t.Run("resources and prompts", func(t *testing.T) {
		ctx := peer.Context(t)
		resources, err := s.Resources(ctx)
		if err != nil || len(resources) == 0 {
			t.Fatal(resources, err)
		}
		if read, err := s.ReadResource(ctx, resources[0].Server, resources[0].URI); err != nil || len(read.Contents) == 0 {
			t.Error(read, err)
		}
		prompt, err := s.GetPrompt(ctx, "everything:args-prompt", map[string]string{"city": "Oslo"})
		if err != nil || !strings.Contains(prompt.Messages[0].Content.Text, "Oslo") {
			t.Error(prompt, err)
		}
	})
}
