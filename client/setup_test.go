package client_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/wirecheck"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

const (
	modern = mcp.Protocol20260728
	legacy = mcp.Protocol20251125
)

type (
	scripts  = map[string]mcptest.Script
	exchange = *mcptest.Exchange
	raw      = json.RawMessage
)

func TestMain(m *testing.M) {
	if role := os.Getenv("CLIENT_TEST_CHILD"); role != "" {
		child(role)
		return
	}
	goleak.VerifyTestMain(m)
}

// child is the test binary as a server of 2025-11-25 with a flaw.
func child(role string) {
	var in io.Reader = os.Stdin
	switch role {
	case "broken":
		fmt.Fprintln(os.Stderr, "no database configured")
		os.Exit(3)
	case "prints its key":
		fmt.Println("usage: not", os.Getenv("API_KEY"))
		os.Exit(2)
	case "deaf":
		_, _ = bufio.NewReader(in).ReadString('\n')
		fmt.Fprintln(os.Stderr, "lost my hearing")
		os.Stdin.Close()
		fmt.Println(`{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}`)
		os.Exit(3)
	case "dies of the probe":
		lines := bufio.NewReader(in)
		first, _ := lines.ReadString('\n')
		if strings.Contains(first, mcp.MethodDiscover) {
			os.Exit(1)
		}
		in = io.MultiReader(strings.NewReader(first), lines)
	}
	fmt.Println("starting up")
	srv := mcptest.Server{Protocol: legacy, Tools: scripts{
		"big": mcptest.Respond(strings.Repeat("é\n", 3<<20)),
		"crash": func(context.Context, exchange) any {
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(7)
			return nil
		},
	}}
	_ = srv.Serve(context.Background(), in, os.Stdout)
}

// childEndpoint starts the test binary in a role.
func childEndpoint(role string) client.Endpoint {
	return client.Endpoint{Command: os.Args[0], Env: map[string]string{"CLIENT_TEST_CHILD": role}}
}

// inEras runs a test in fake time, once for the newest revision of each era.
func inEras(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{legacy, modern} {
		t.Run(version, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, version) }) })
	}
}

// connect checks what the client sends against the schemas. What the server
// sends is often wrong on purpose.
func connect(t *testing.T, srv client.StreamServer, opts client.Options) *client.Client {
	t.Helper()
	opts.Name = "srv"
	c, err := client.Connect(t.Context(), client.Endpoint{InProcess: wirecheck.WrapClient(t, srv)}, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// oneTool connects to a server with the single tool "t".
func oneTool(t *testing.T, version string, opts client.Options, script mcptest.Script) (*client.Client, *mcptest.Server) {
	t.Helper()
	srv := &mcptest.Server{Protocol: version, Tools: scripts{"t": script, "ok": mcptest.Respond("fine")}}
	return connect(t, srv, opts), srv
}

func want(t *testing.T, r client.Result, outcome client.Outcome, text string) {
	t.Helper()
	if r.Outcome != outcome || !strings.Contains(r.Text(), text) || (r.Err == nil) != (outcome == client.OK) {
		t.Fatalf("got %v, %.300q, %v; want %v with %q", r.Outcome, r.Text(), r.Err, outcome, text)
	}
	if r.Err != nil && !strings.Contains(r.Err.Error(), `server "srv"`) {
		t.Fatalf("the error does not name the server: %v", r.Err)
	}
}

func wantLimit(t *testing.T, err error, name string) {
	t.Helper()
	if e, ok := errors.AsType[*mcp.LimitError](err); !ok || !strings.Contains(e.Limit, name) {
		t.Fatalf("got %v, want the limit on %s", err, name)
	}
}

// record has events sent to the returned channel.
func record(opts *client.Options) chan client.Event {
	events := make(chan client.Event, 10_000)
	opts.OnEvent = func(e client.Event) { events <- e }
	return events
}
