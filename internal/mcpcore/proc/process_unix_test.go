//go:build unix

package proc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const roleVariable = "PROC_TEST_ROLE"

func TestMain(m *testing.M) {
	if roles := os.Getenv(roleVariable); roles != "" {
		play(roles)
		syscall.Exit(0) // at once: the race detector would linger for a second
	}
	goleak.VerifyTestMain(m)
}

// play acts the first of a list of roles. Launchers pass the rest to a child.
func play(roles string) {
	role, rest, _ := strings.Cut(roles, " ")
	switch role {
	case "polite":
		fmt.Println(os.Getpid())
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "deaf", "stubborn":
		term := make(chan os.Signal, 1)
		signal.Notify(term, syscall.SIGTERM)
		fmt.Println(os.Getpid())
		select {
		case <-term:
			fmt.Fprintln(os.Stderr, "terminated")
		case <-time.After(time.Minute):
			return
		}
		if role == "stubborn" {
			time.Sleep(time.Minute)
		}
	case "launcher", "crasher", "detacher":
		child := exec.Command(os.Args[0])
		child.Env = []string{roleVariable + "=" + rest}
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: role == "detacher"}
		if role == "launcher" {
			_ = child.Run()
			return
		}
		_ = child.Start()
		_, _ = os.Stdin.Read(make([]byte, 1))
		fmt.Print("last words")
		fmt.Fprintln(os.Stderr, "fatal")
		os.Exit(3)
	case "host":
		if p, err := Start(Spec{Command: os.Args[0], Env: map[string]string{roleVariable: rest}}); err == nil {
			_, _ = io.Copy(os.Stdout, p.Stdout)
		}
	case "noisy":
		for i := range 2000 {
			fmt.Fprintln(os.Stderr, strings.Repeat("x", 200), i)
		}
		fmt.Println(os.Getenv("HOST_API_KEY") + "|" + os.Getenv("HOME"))
	}
}

func startRole(t *testing.T, roles string, spec Spec) *Process {
	t.Helper()
	spec.Command, spec.Env = os.Args[0], map[string]string{roleVariable: roles}
	p, err := Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

// readPID waits until the innermost process is ready.
func readPID(t *testing.T, p *Process) (pid int) {
	t.Helper()
	if _, err := fmt.Fscanln(bufio.NewReader(p.Stdout), &pid); err != nil {
		t.Fatal(err)
	}
	return pid
}

func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestStopFirstClosesInput(t *testing.T) {
	p := startRole(t, "polite", Spec{Grace: time.Minute})
	readPID(t, p)
	var stops sync.WaitGroup
	for range 3 {
		stops.Go(p.Stop)
	}
	stops.Wait()
	if err := p.Err(); err == nil || !strings.Contains(err.Error(), "exit status 0") {
		t.Errorf("ended with %v", err)
	}
}

func TestStopTerminatesTheForkedServer(t *testing.T) {
	t.Parallel()
	p := startRole(t, "launcher deaf", Spec{})
	pid := readPID(t, p)
	p.Stop()
	if running(pid) || !slices.Contains(p.Stderr(), "terminated") {
		t.Errorf("running: %v; stderr: %q", running(pid), p.Stderr())
	}
}

func TestStopKillsWhatIgnoresTermination(t *testing.T) {
	t.Parallel()
	for _, roles := range []string{"stubborn", "launcher launcher stubborn"} {
		p := startRole(t, roles, Spec{Grace: 50 * time.Millisecond})
		pid := readPID(t, p)
		if p.Stop(); running(pid) {
			t.Errorf("%s: still running", roles)
		}
	}
}

func TestStopDuringStart(t *testing.T) {
	t.Parallel()
	p := startRole(t, "launcher stubborn", Spec{Grace: 10 * time.Millisecond})
	if p.Stop(); p.group.alive() {
		t.Error("the group is still running")
	}
}

func TestCrashEndsOutputThatADescendantHolds(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"crasher", "detacher"} {
		p := startRole(t, role+" stubborn", Spec{Grace: 50 * time.Millisecond})
		pid := readPID(t, p)
		_ = p.Stdin.Close()
		<-p.Exited()
		if exit, ok := errors.AsType[*exec.ExitError](p.Err()); !ok || exit.ExitCode() != 3 || !slices.Contains(p.Stderr(), "fatal") {
			t.Errorf("%s: %v, %q", role, p.Err(), p.Stderr())
		}
		if data, _ := io.ReadAll(p.Stdout); string(data) != "last words" {
			t.Errorf("%s: read %q", role, data)
		}
		// One that left the group is out of reach, but must hold nothing up.
		p.Stop()
		alive := running(pid)
		if alive {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if alive != (role == "detacher") {
			t.Errorf("%s: the descendant is running: %v", role, alive)
		}
	}
}

func TestChildFollowsAKilledHost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	p := startRole(t, "host deaf", Spec{})
	pid := readPID(t, p)
	_ = syscall.Kill(p.group.id, syscall.SIGKILL)
	for limit := time.Now().Add(30 * time.Second); running(pid); time.Sleep(pollEvery) {
		if time.Now().After(limit) {
			t.Fatal("the server outlived its host")
		}
	}
}

func TestStderrIsDrainedAndKeysStayOut(t *testing.T) {
	t.Setenv("HOST_API_KEY", "key")
	t.Setenv("HOME", "/home/x")
	var log bytes.Buffer
	p := startRole(t, "noisy", Spec{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if out, _ := io.ReadAll(p.Stdout); string(out) != "|/home/x\n" {
		t.Errorf("the child saw %q", out)
	}
	p.Stop()
	if lines := p.Stderr(); len(lines) != tailLines || !strings.HasSuffix(lines[tailLines-1], " 1999") {
		t.Errorf("kept %q", lines)
	}
	if n := strings.Count(log.String(), "\n"); n != 2000 {
		t.Errorf("logged %d lines", n)
	}
}
