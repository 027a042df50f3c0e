package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

const serverStart = time.Minute

// build compiles one side's program into dir and returns its path.
func build(ctx context.Context, side, dir string) (string, error) {
	program, err := filepath.Abs(filepath.Join(dir, side))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "./internal/conformance/"+side).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the %s: %w\n%s", side, err, output)
	}
	return program, nil
}

// startServer runs program on a free loopback port and waits until it listens.
func startServer(ctx context.Context, program, logPath string) (url string, stop func(), err error) {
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
	cmd := exec.CommandContext(ctx, program, "-http", addr)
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
