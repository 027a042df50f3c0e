// Package peer starts programs built on other MCP SDKs, for tests. It finds them
// where setup.sh has put them.
package peer

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/testenv"
)

// patience is far more than any peer needs, even on a busy machine.
const patience = 2 * time.Minute

// Program is a command line with what it needs in its environment.
type Program struct {
	Command string
	Args    []string
	Env     map[string]string
}

// Context returns a context that ends with the test, or if the test hangs.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	return ctx
}

// installed returns the path of a file under the repository's root.
func installed(tb testing.TB, path string) string {
	tb.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(testenv.Root(tb), filepath.FromSlash(path))
	}
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(tb, "a part of the peers (run test/interop/setup.sh): "+err.Error())
	}
	return path
}

// node runs a script under the preload that keeps its traffic on loopback.
func node(tb testing.TB, script string, args []string) Program {
	tb.Helper()
	installed(tb, "test/interop/node_modules/.installed")
	command, err := exec.LookPath("node")
	if err != nil {
		testenv.Missing(tb, "Node 22 on PATH")
	}
	preload := installed(tb, cmp.Or(os.Getenv("PATCHBAY_LOOPBACK"), "../shared/tools/loopback.cjs"))
	return Program{Command: command, Args: append([]string{"--require", preload, installed(tb, script)}, args...)}
}

// TypeScript returns one of our scripts in test/interop/scripts.
func TypeScript(tb testing.TB, script string, args ...string) Program {
	tb.Helper()
	return node(tb, "test/interop/scripts/"+script, args)
}

// Published returns the reference server "everything", "filesystem" or "memory".
func Published(tb testing.TB, name string, args ...string) Program {
	tb.Helper()
	p := node(tb, "test/interop/node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js", args)
	p.Env = map[string]string{"MEMORY_FILE_PATH": filepath.Join(tb.TempDir(), "memory.jsonl")}
	return p
}

// Npx returns an installed package's program as configs usually name it: behind
// npx, which here stays offline.
func Npx(tb testing.TB, program string, args ...string) Program {
	tb.Helper()
	installed(tb, "test/interop/node_modules/.installed")
	flags := []string{"--prefix", installed(tb, "test/interop"), "--offline", "--no", "--no-update-notifier", "--", program}
	return Program{Command: "npx", Args: append(flags, args...)}
}

// Inspector returns the Inspector's command line client, with a home of its own.
func Inspector(tb testing.TB, args ...string) Program {
	tb.Helper()
	p := node(tb, "test/interop/node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js", append([]string{"--cli"}, args...))
	p.Env = map[string]string{"MCP_INSPECTOR_SECRET_STORE": "memory", "HOME": tb.TempDir()}
	return p
}

// Python returns one of our scripts in test/interop/scripts.
func Python(tb testing.TB, script string, args ...string) Program {
	tb.Helper()
	python := ".cache/interop-venv/bin/python"
	if runtime.GOOS == "windows" {
		python = ".cache/interop-venv/Scripts/python.exe"
	}
	return Program{Command: installed(tb, python), Args: append([]string{installed(tb, "test/interop/scripts/"+script)}, args...)}
}

// With returns the program with further arguments.
func (p Program) With(args ...string) Program {
	p.Args = slices.Concat(p.Args, args)
	return p
}

// Argv returns the command and its arguments.
func (p Program) Argv() []string { return append([]string{p.Command}, p.Args...) }

// Stdio defines the program as a server that a host starts.
func (p Program) Stdio(name string) host.Server {
	return host.Server{Name: name, Command: p.Command, Args: p.Args, Env: p.Env, Required: true}
}

// Output runs the program to its end and returns its standard output.
func (p Program) Output(tb testing.TB) []byte {
	tb.Helper()
	cmd := exec.CommandContext(Context(tb), p.Command, p.Args...)
	cmd.Env = os.Environ()
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, 5*time.Second
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s%s", p.Args, err, out, &stderr)
	}
	return out
}
