package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/patchbay/patchbay/agent/codemode"
)

func TestMain(m *testing.M) {
	codemode.Main()
	testscript.Main(m, map[string]func(){"patchbay": main, "fixture": fixtureMain, "recorded": recordedMain, "upstream": upstreamMain})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATCHBAY_STORE", env.WorkDir+"/store")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "gone": gone, "remote": remote, "visit": visit,
		},
	})
}

// exits CODE COMMAND... is exec with an expected exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// await FILE [TEXT] waits until another process has written the file, with the text in it.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if data, _ := os.ReadFile(ts.MkAbs(args[0])); len(data) > 0 && strings.Contains(string(data), strings.Join(args[1:], " ")) {
			return
		}
	}
	ts.Fatalf("nothing came in %s", args[0])
}

// gone FILE checks that the process whose id is in the file has ended.
func gone(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(ts.ReadFile(args[0]))
	ts.Check(err)
	if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.Signal(0)) == nil {
		ts.Fatalf("process %d was left running", pid)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range new(app).root().Commands() {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "patchbay "+cmd.Name()) {
			t.Errorf("%s lacks a summary or an example", cmd.Name())
		}
	}
}
