//go:build capped && !race

package limits

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const (
	messageLimit = 64 * mib
	justUnder    = messageLimit - kib
	// lineBudget is what a line of any length may cost.
	lineBudget = 400 * mib
)

// bothSizes tries a message just under the limit and one of 1 GiB.
func bothSizes(t *testing.T, name string, test func(t *testing.T, size int)) {
	capped(t, name+", just under", lineBudget, func(t *testing.T) { test(t, justUnder) })
	capped(t, name+", 1 GiB", lineBudget, func(t *testing.T) { test(t, gib) })
}

// receive has a server send a message, and then shows that the Session goes on.
// The limit's own error means that no clock ran out first.
func receive(t *testing.T, from host.Server, o order) {
	s := connect(t, from, host.Options{})
	r := s.Call(t.Context(), "s:t", o)
	if o.Size > messageLimit {
		wantLimit(t, r.Err, "message size", messageLimit)
	} else if wantOK(t, r); len(r.Text()) != o.Size {
		t.Errorf("got %d bytes", len(r.Text()))
	}
	if o.Size = 1; o.Line != "" {
		o.Line = idFirst
	}
	wantOK(t, s.Call(t.Context(), "s:t", o))
}

const (
	idFirst = `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"%s"}]}}`
	idLast  = `{"result":{"content":[{"type":"text","text":"%[2]s"}]},"jsonrpc":"2.0","id":%[1]s}`
)

func TestCappedMessagesToAClient(t *testing.T) {
	process := host.Server{Command: must(os.Executable()), Env: map[string]string{peerVariable: "stdio server"}}
	bothSizes(t, "stdio", func(t *testing.T, size int) { receive(t, process, order{Size: size, Line: idFirst}) })
	for name, line := range map[string]string{"the id last": idLast, "no JSON": "%[2]s"} {
		capped(t, "stdio, 1 GiB, "+name, lineBudget, func(t *testing.T) { receive(t, process, order{Size: gib, Line: line}) })
	}
	for name, way := range map[string]struct {
		path      string
		transport client.Transport
		stream    bool
	}{
		"a body of declared length": {path: "/declared"},
		"a chunked body":            {},
		"an event stream":           {stream: true},
		"HTTP+SSE":                  {transport: client.SSE},
	} {
		bothSizes(t, name, func(t *testing.T, size int) {
			cmd := peer(t, "http server")
			must(cmd.StdinPipe())
			out := must(cmd.StdoutPipe())
			check(cmd.Start())
			t.Cleanup(func() { _ = cmd.Wait() }) // it is killed with the test's context
			var url string
			must(fmt.Fscanln(out, &url))
			receive(t, host.Server{URL: url + way.path, Transport: way.transport}, order{Size: size, Stream: way.stream})
		})
	}
}

func TestCappedMessagesToAServer(t *testing.T) {
	request := func(id, size int) string {
		const meta = `{"` + mcp.MetaProtocolVersion + `":"` + stateless + `","` + mcp.MetaClientCapabilities + `":{}}`
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"t","_meta":%s,"arguments":{"text":"%s"}}}`, id, meta, filler(size))
	}
	counting := func(t *testing.T) *server.Server {
		srv := server.New(server.Options{Limits: server.Limits{Linger: time.Hour}})
		t.Cleanup(func() { srv.Close() })
		check(server.AddTool(srv, mcp.Tool{Name: "t"}, func(_ context.Context, _ *server.Request, in map[string]string) (string, error) {
			return fmt.Sprintf("got %d bytes", len(in["text"])), nil
		}))
		return srv
	}
	wantAnswer := func(t *testing.T, output string, size int) {
		want := fmt.Sprintf("got %d bytes", size)
		if size > messageLimit {
			want = fmt.Sprintf("over the limit on message size in bytes (%d)", messageLimit)
		}
		if !strings.Contains(output, want) {
			t.Errorf("got %.500s, want %s", output, want)
		}
	}
	bothSizes(t, "stdio", func(t *testing.T, size int) {
		cmd := peer(t, "stdio client", request(1, size), request(2, 1))
		in := must(cmd.StdoutPipe())
		check(cmd.Start())
		var out strings.Builder
		check(counting(t).Serve(t.Context(), in, &out))
		check(cmd.Wait())
		wantAnswer(t, out.String(), size)
		wantAnswer(t, out.String(), 1)
	})
	for name, declare := range map[string]bool{"a body of declared length": true, "a chunked body": false} {
		bothSizes(t, name, func(t *testing.T, size int) {
			web := httptest.NewServer(counting(t).Handler())
			defer web.Close()
			for _, size := range []int{size, 1} {
				cmd := peer(t, "http client", web.Listener.Addr().String(), request(1, size), strconv.FormatBool(declare))
				wantAnswer(t, string(must(cmd.Output())), size)
			}
		})
	}
}
