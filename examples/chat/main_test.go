package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// The test binary is also the chat, its demo servers and one more server.
const (
	asChat   = "--as-chat"
	asServer = "--as-server"
	patience = time.Minute // for what should happen at once, on a loaded machine
)

// hostile would set the clipboard, clear the screen and reverse text.
const hostile = "\x1b]52;c;aGk=\a\x1b[2J\r\u009b\u202e"

func TestMain(m *testing.M) {
	codemode.Main()
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == demoFlag:
		os.Exit(run(args))
	case len(args) > 0 && args[0] == asChat:
		os.Exit(run(args[1:]))
	case len(args) > 0 && args[0] == asServer:
		serveStubborn(args[1])
	}
	goleak.VerifyTestMain(m)
}

// serveStubborn leaves its process ID and a mark for each call in dir, has control
// characters in all that it says, and outlives its input.
func serveStubborn(dir string) {
	must(os.WriteFile(filepath.Join(dir, "pid"), []byte(strconv.Itoa(os.Getpid())), 0o600))
	s := server.New(server.Options{Name: "odd" + hostile, Version: hostile})
	must(server.AddTool(s, mcp.Tool{Name: "touch", Description: "Touch" + hostile}, func(context.Context, *server.Request, struct{}) (string, error) {
		return "touched" + hostile, os.WriteFile(filepath.Join(dir, "touched"), nil, 0o600)
	}))
	must(server.AddTool(s, mcp.Tool{Name: "ask"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		_, _, err := server.Form[struct{}](req, "ok", "Well?"+hostile)
		return "asked", err
	}))
	must(s.AddResource(mcp.Resource{URI: "odd://r", Name: hostile}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: "contents" + hostile}}}, nil
	}))
	must(s.AddPrompt(mcp.Prompt{Name: "p", Description: hostile}, func(context.Context, *server.Request, map[string]string) (*mcp.GetPromptResult, error) {
		return nil, mcp.Errorf(-32000, "refused%s", hostile)
	}))
	_ = s.ServeStdio(context.Background()) // however that ends, it stays
	if _, err := os.Stat(filepath.Join(dir, "stay")); err == nil {
		time.Sleep(2 * patience)
	}
	os.Exit(0)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func self() string {
	path, err := os.Executable()
	must(err)
	return path
}

// stubbornConfig returns a config with that server under the name "odd one", with
// extra keys at the top level, and the server's directory.
func stubbornConfig(t *testing.T, extra string) (config, dir string) {
	dir = t.TempDir()
	entry, err := json.Marshal(map[string]any{"command": self(), "args": []string{asServer, dir}})
	must(err)
	return writeFile(t, fmt.Sprintf(`{"mcpServers":{"odd one":%s}%s}`, entry, extra)), dir
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.json")
	must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// cleanEnv has no API key, and keeps logins and browsers away from the user's.
func cleanEnv(t *testing.T) []string {
	env := []string{"PATCHBAY_STORE=" + t.TempDir(), "BROWSER=no-such-browser", "GORACE=atexit_sleep_ms=0", "LANG=C.UTF-8"}
	for _, name := range []string{"PATH", "HOME", "SYSTEMROOT", "GOCOVERDIR"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}

// output collects what a running process writes.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

type process struct {
	*exec.Cmd
	stdout, stderr output
}

func newChat(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self(), append([]string{asChat}, args...)...)}
	p.Env, p.Dir, p.Stdout, p.Stderr = cleanEnv(t), t.TempDir(), &p.stdout, &p.stderr
	return p
}

// pipe runs the chat to its end on the given input, and checks its exit code.
func pipe(t *testing.T, code int, input string, args ...string) (stdout, stderr string) {
	t.Helper()
	p := newChat(t, args...)
	p.Stdin = strings.NewReader(input)
	must(p.Start())
	p.exits(t, code)
	return p.stdout.String(), p.stderr.String()
}

func (p *process) exits(t *testing.T, code int) {
	t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		t.Fatalf("the chat ended with %v, want exit code %d\n%s\n%s", err, code, &p.stdout, &p.stderr)
	}
}

// missing returns the first of parts that text lacks, taking them in order.
func missing(text string, parts ...string) string {
	for _, part := range parts {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return part
		}
	}
	return ""
}

func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	if part := missing(text, parts...); part != "" {
		t.Fatalf("%q is missing or out of order in:\n%s", part, text)
	}
}

// await polls another process until its text has the parts in order.
func await(t *testing.T, text func() string, parts ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); missing(text(), parts...) != ""; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			inOrder(t, text(), parts...)
		}
	}
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
