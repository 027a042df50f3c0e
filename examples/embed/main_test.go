package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// The test binary stands in for the program and for npx, by the name it runs under.
func TestMain(m *testing.M) {
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "embed":
		main()
	case "npx":
		srv := server.New(server.Options{})
		for _, name := range []string{"list_directory", "write_file"} {
			if err := server.AddTool(srv, mcp.Tool{Name: name}, func(context.Context, *server.Request, struct{}) (string, error) {
				return "notes.txt", nil
			}); err != nil {
				panic(err)
			}
		}
		_ = srv.ServeStdio(context.Background()) // a failure shows in the test
	default:
		m.Run()
	}
}

func install(t *testing.T, dir, name string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, name)
	if filepath.Ext(self) == ".exe" {
		path += ".exe"
	}
	if err := os.Symlink(self, path); err != nil {
		t.Skip("this system allows no symbolic link:", err)
	}
	return path
}

func TestAnswersWithAToolAndOffersNoneThatWrites(t *testing.T) {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		delta := `{"tool_calls":[{"id":"1","function":{"name":"fs__list_directory","arguments":"{}"}}]}`
		if sent := string(body); strings.Contains(sent, "write_file") || !strings.Contains(sent, "What is here?") {
			t.Errorf("the model was sent %s", sent)
		} else if strings.Contains(sent, "notes.txt") {
			delta = `{"content":"One note.\u001b[2J"}`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n", delta)
	}))
	defer model.Close()

	dir := t.TempDir()
	install(t, dir, "npx")
	cmd := exec.CommandContext(t.Context(), install(t, dir, "embed"), "What", "is", "here?")
	cmd.Env = append(os.Environ(), "PATH="+dir, "MODEL=scripted", "OPENAI_API_KEY=", "OPENAI_BASE_URL="+model.URL)
	out, err := cmd.CombinedOutput()
	if got := string(out); err != nil || !strings.HasPrefix(got, "One note.") || strings.Contains(got, "\x1b") {
		t.Errorf("got %q, %v", got, err)
	}
}
