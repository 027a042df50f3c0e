package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// roundTripper returns a function that sends one request over a pipe and reads its
// response, and that allocates nothing of its own.
func roundTripper(tb testing.TB, srv *server.Server, method, params string) func() {
	in, toServer, err := os.Pipe()
	must(tb, err)
	fromServer, out, err := os.Pipe()
	must(tb, err)
	served := make(chan error)
	go func() { served <- srv.Serve(context.Background(), in, out) }()
	tb.Cleanup(func() { must(tb, errors.Join(toServer.Close(), <-served, out.Close(), fromServer.Close())) })
	request := []byte((&speaker{version: modern, caps: everyInput}).request(method, params, "") + "\n")
	lines := bufio.NewReaderSize(fromServer, 2<<20)
	return func() {
		if _, err := toServer.Write(request); err != nil {
			tb.Fatal(err)
		}
		if line, err := lines.ReadSlice('\n'); err != nil || line[len(`{"jsonrpc":"2.0","id":1,"`)] != 'r' {
			tb.Fatalf("got %.200s, %v", line, err)
		}
	}
}

func echoer(tb testing.TB, size int) func() {
	srv := newServer(tb, server.Options{})
	must(tb, server.AddTool(srv, mcp.Tool{Name: "echo"}, echo))
	return roundTripper(tb, srv, "tools/call", `"name":"echo","arguments":{"text":"`+strings.Repeat("x", size)+`"}`)
}

func TestSmallCallAllocatesLittle(t *testing.T) {
	// The bound leaves room for the race detector, under which pools drop items.
	if n := testing.AllocsPerRun(200, echoer(t, 5)); n > 20 {
		t.Errorf("a call takes %v allocations", n)
	}
}

func BenchmarkEcho(b *testing.B) {
	for _, size := range []int{5, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for call := echoer(b, size); b.Loop(); {
				call()
			}
		})
	}
}

func BenchmarkList1000Tools(b *testing.B) {
	srv := newServer(b, server.Options{})
	for i := range 1000 {
		must(b, server.AddTool(srv, mcp.Tool{Name: fmt.Sprint("echo", i)}, echo))
	}
	b.ReportAllocs()
	for call := roundTripper(b, srv, "tools/list", ""); b.Loop(); {
		call()
	}
}
