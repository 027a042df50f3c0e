package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const serverStart = time.Minute

// build compiles a package into dir and returns the program's path.
func build(ctx context.Context, pkg, dir string) (string, error) {
	program, err := filepath.Abs(filepath.Join(dir, filepath.Base(pkg)))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

// startServer runs the command for a free loopback port and waits until it listens.
func startServer(ctx context.Context, command func(addr string) []string, logPath string) (url string, stop func(), err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	addr := l.Addr().String()
	l.Close()
	log, err := os.Create(logPath)
	if err != nil {
		return "", nil, err
	}
	defer log.Close()
	argv := command(addr)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// A token would lock the suite out.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PATCHBAY_") })
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	stop = func() {
		_ = cmd.Process.Kill()
		<-exited
	}
	for deadline := time.After(serverStart); ; {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return "http://" + addr + "/mcp", stop, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			return "", nil, fmt.Errorf("the server exited; see %s", logPath)
		case <-deadline:
			stop()
			return "", nil, fmt.Errorf("the server does not listen after %v; see %s", serverStart, logPath)
		}
	}
}
