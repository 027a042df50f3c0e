package script

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/script/wire"
)

const (
	forgetful    = "forgetful" // the name under which this binary skips worker.Main
	hostVariable = "SCRIPT_TEST_HOST"
)

// forgetMain is a program that goes straight to running a script.
func forgetMain() {
	_, err := NewRunner(Limits{})
	fmt.Fprintln(os.Stderr, err)
	os.Exit(2)
}

func TestAProgramThatForgetsMainIsToldSo(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Args[0] = forgetful
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "codemode.Main()") {
		t.Errorf("it said: %s", out)
	}

	// This one calls Main, but its worker does not get there, and starts no worker of its own.
	defer func(name string) { os.Args[0] = name }(os.Args[0])
	os.Args[0] = forgetful
	r := execute(t, Limits{}, with(`return 1`, basic))
	if wantTold(t, r, client.ToolError, "did not start", "exit status 2"); !errors.Is(r.Err, errNoMain) {
		t.Errorf("the error is %v", r.Err)
	}
}

// beHost prints the id of a worker that is stuck in a built-in.
func beHost() {
	p := must(startProcess(context.Background(), must(Limits{RunTime: time.Minute}.withDefaults())))
	begin := must(newRun(Script{Code: `console.log(); Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1)`}, p.limits).begin(0))
	_, err := p.step(begin, 1<<10, func(wire.Frame) error {
		_, err := fmt.Println(p.cmd.Process.Pid)
		return err
	})
	panic(err)
}

func TestAWorkerHasNoEnvironmentAndDiesWithItsHost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test reads /proc")
	}
	host := exec.CommandContext(t.Context(), must(os.Executable()))
	host.Env = append(os.Environ(), hostVariable+"=1")
	out := must(host.StdoutPipe())
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	pid := must(strconv.Atoi(strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))))
	read := func(name string) string {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		return strings.Join(strings.Fields(string(data)), " ")
	}
	if env := read("environ"); env != "" {
		t.Error("the worker has an environment")
	}
	if limits := read("limits"); !strings.Contains(limits, "Max open files 0 0") || strings.Contains(limits, "Max address space unlimited") {
		t.Errorf("the kernel's limits are: %s", limits)
	}

	_ = host.Process.Kill()
	_ = host.Wait()
	for limit := time.Now().Add(20 * time.Second); read("cmdline") != ""; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			_ = must(os.FindProcess(pid)).Kill()
			t.Fatal("the worker outlives its host")
		}
	}
}
