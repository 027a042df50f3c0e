package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/examples/chat/demo"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// recordedMain is the program behind the proxy: one of two servers, or no server at all.
func recordedMain() {
	var s *server.Server
	var err error
	switch mode := os.Args[1]; mode {
	case "demo":
		s, err = demo.New(mode)
	case "mint":
		s, err = newMint()
	case "copy": // CODE
		_, _ = io.Copy(os.Stdout, os.Stdin)
		fmt.Fprint(os.Stderr, "\x1b[1m\xff"+os.Getenv("COLOR"))
		code, _ := strconv.Atoi(os.Args[2])
		os.Exit(code)
	case "mute":
		_ = os.Stdout.Close()
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "chatty":
		for {
			fmt.Println(os.Getpid())
			time.Sleep(10 * time.Millisecond)
		}
	case "launcher":
		child := exec.Command("recorded", "stubborn")
		child.Stdout = os.Stdout
		_ = child.Run()
	case "stubborn":
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		fmt.Println(os.Getpid())
		time.Sleep(time.Minute)
	}
	if err != nil {
		log.Fatal(err)
	}
	if s != nil {
		_ = s.ServeStdio(context.Background()) // the test judges the client
	}
}

// newMint returns a server whose every run has other cursors, sealed state, task
// ids and tickets, and which takes only its own.
func newMint() (*server.Server, error) {
	type ticket struct {
		Ticket string `json:"ticket"`
	}
	type person struct {
		Name string `json:"name"`
	}
	s, issued := server.New(server.Options{Name: "mint", Version: rand.Text(), Limits: server.Limits{PageSize: 2}}), rand.Text()
	greet := func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		p, _, err := server.Form[person](req, "who", "Who?")
		return "hello " + p.Name + os.Getenv("COLOR"), err
	}
	return s, errors.Join(
		server.AddTool(s, mcp.Tool{Name: "greet"}, greet),
		server.AddTool(s, mcp.Tool{Name: "later", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}, greet),
		server.AddTool(s, mcp.Tool{Name: "issue"}, func(context.Context, *server.Request, struct{}) (ticket, error) { return ticket{issued}, nil }),
		server.AddTool(s, mcp.Tool{Name: "redeem"}, func(_ context.Context, _ *server.Request, in ticket) (string, error) {
			if in.Ticket != issued {
				return "", errors.New("a forged ticket")
			}
			return "took " + issued, nil
		}),
	)
}

// patchbay prepares the program, with the rig's environment and no config.
func (r *rig) patchbay(args ...string) *exec.Cmd {
	cmd := r.command()
	cmd.Args = append(cmd.Args[:1], args...)
	return cmd
}

// exits runs the program to its end, and returns all that it printed.
func (r *rig) exits(code int, args ...string) string {
	r.Helper()
	cmd := r.patchbay(args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != code {
		r.Errorf("%s: %v, want exit code %d\n%s%s", strings.Join(args, " "), err, code, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}
