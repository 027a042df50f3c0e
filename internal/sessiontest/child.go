package sessiontest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

const childVar = "PATCHBAY_TEST_CHILD"

// Large is the size of what a child's tool "large" answers.
const Large = 16 << 20

// Child returns how to start the test binary as a server in a real process.
func Child(mode string) client.Endpoint {
	// The race detector otherwise sleeps for a second at exit.
	return client.Endpoint{Command: Must(os.Executable()), Env: map[string]string{childVar: mode, "GORACE": "atexit_sleep_ms=0"}}
}

// ServeIfChild is for TestMain. In a process that was started as a [Child], it serves
// and exits.
func ServeIfChild() {
	mode := os.Getenv(childVar)
	if mode == "" {
		return
	}
	if err := runChild(mode); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(mode string) error {
	srv := NewServer("child")
	AddTool(srv, "pid", func(context.Context, None) (string, error) { return fmt.Sprint(os.Getpid()), nil })
	AddTool(srv, "token", func(context.Context, None) (string, error) { return os.Getenv("TOKEN"), nil })
	AddTool(srv, "large", func(context.Context, None) (string, error) { return strings.Repeat("x", Large), nil })
	switch mode {
	case "broken":
		return errors.New("cannot open the database")
	case "old":
		old := ManyTools("a", 0)
		old.Tools = []mcp.Tool{{Name: "probes"}}
		return old.Serve(context.Background(), os.Stdin, os.Stdout)
	case "slow":
		time.Sleep(200 * time.Millisecond)
	case "crashing":
		AddTool(srv, "crash", func(context.Context, None) (string, error) {
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(3)
			return "", nil
		})
	case "counting":
		journal, err := os.OpenFile(os.Getenv("JOURNAL"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		AddTool(srv, "count", func(_ context.Context, in Text) (string, error) {
			_, err := journal.WriteString(in.Text + "\n")
			return in.Text, err
		})
	}
	return srv.ServeStdio(context.Background())
}
