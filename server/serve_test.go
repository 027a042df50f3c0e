package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// gate is a tool that runs until it is released or canceled.
type gate struct {
	entered, release chan struct{}
	stopped          chan error
}

func addGate(t *testing.T, srv *server.Server, tool mcp.Tool) gate {
	g := gate{make(chan struct{}, 100), make(chan struct{}), make(chan error, 100)}
	addToolAs(t, srv, tool, func(ctx context.Context, _ *server.Request) (string, error) {
		g.entered <- struct{}{}
		select {
		case <-g.release:
			return "released", nil
		case <-ctx.Done():
			g.stopped <- context.Cause(ctx)
			return "", ctx.Err()
		}
	})
	return g
}

func TestNegotiation(t *testing.T) {
	all := newServer(t, server.Options{Name: "all", Version: "2"})
	p := open(t, all, "2030-01-01", "{}")
	p.sendBad(p.request("tools/list", "", ""))
	contains(t, p.next().at("error"), "-32602", "no handshake")
	p.sendBad(p.hello())
	equal(t, p.next().at("result", "protocolVersion").text(), handshake)

	// The same connection also serves the other era, request by request.
	p.version = modern
	f := p.call("server/discover", "").at("result")
	equal(t, len(f.at("supportedVersions").list()), len(revision.Versions()))
	equal(t, f.at("_meta", mcp.MetaServerInfo), `{"name":"all","version":"2"}`)
	p.sendBad(strings.Replace(p.request("tools/list", "", ""), modern, "2030-01-01", 1))
	contains(t, p.next().at("error"), "-32022", `"requested":"2030-01-01"`, modern)
	p.sendBad(p.request("ping", "", ""))
	equal(t, p.next().code(), "-32601")

	p = open(t, newServer(t, server.Options{Protocols: []string{modern}}), handshake, "{}")
	p.send(p.hello())
	contains(t, p.next().at("error", "message"), modern)

	old := newServer(t, server.Options{Protocols: []string{mcp.Protocol20250326}})
	equal(t, open(t, old, modern, "{}").call("server/discover", "").code(), "-32601")
	equal(t, dial(t, old, handshake, "{}").greeted.at("protocolVersion").text(), mcp.Protocol20250326)
}

func TestSlowCallsAndCancellation(t *testing.T) {
	eachOf(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) {
			srv := newServer(t, server.Options{Limits: server.Limits{InFlight: 2}})
			addTool(t, srv, "quick", sayOK)
			g := addGate(t, srv, mcp.Tool{Name: "slow"})
			p := dial(t, srv, version, "{}")
			slow := p.request("tools/call", `"name":"slow"`, "")
			id := p.lastID
			p.send(slow)
			equal(t, p.tool("quick", "{}").said(), "ok")
			p.send(slow)
			contains(t, p.next().at("error"), "-32600", "still in flight")
			p.send(p.request("tools/call", `"name":"slow"`, ""))
			contains(t, p.tool("quick", "{}").at("error"), "requests in flight", "(2)")

			p.send(cancellation(id))
			cause := <-g.stopped
			equal(t, errors.Is(cause, context.Canceled), true)
			contains(t, cause.Error(), "enough")
			synctest.Wait()
			equal(t, p.tool("quick", "{}").said(), "ok") // and no response to the canceled call came first
		})
	})
}

func TestIDsComeBackUnchanged(t *testing.T) {
	p := dial(t, newServer(t, server.Options{}), handshake, "{}")
	for _, id := range []frame{"0", "-7", `"1"`, `""`, "9007199254740993", "123456789012345678901234567890"} {
		p.send(`{"jsonrpc":"2.0","method":"tools/list","id":` + string(id) + "}")
		equal(t, p.next().at("id"), id)
	}
}

func TestBadMessagesHarmNothingElse(t *testing.T) {
	srv := newServer(t, server.Options{Limits: server.Limits{MessageBytes: 1000, Depth: 8}})
	addTool(t, srv, "quick", sayOK)
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		for _, c := range []struct{ text, id, want string }{
			{`not JSON`, "", "-32700"},
			{`{}`, "", "-32600"},
			{`[]`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":null,"method":"tools/list"}`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":5,"method":"tools/list",`, "5", "-32700"},
			{`{"jsonrpc":"1.0","id":5,"method":"tools/list"}`, "5", "-32600"},
			{`{"jsonrpc":"2.0","id":5,"method":"tools/list","method":"ping"}`, "5", "twice"},
			{`{"jsonrpc":"2.0","id":5,"method":"tools/list","params":[]}`, "5", "-32602"},
			{`{"jsonrpc":"2.0","id":5,"method":"x","params":{"a":[[[[[[[[1]]]]]]]]}}`, "5", "nesting"},
			{`{"jsonrpc":"2.0","method":"x","params":{"a":"` + strings.Repeat("x", 50000) + `"},"id":5}`, "5", "message size"},
		} {
			p.sendBad(c.text)
			if c.id != "" || revision.Find(version).ErrorWithoutID {
				f := p.next()
				equal(t, string(f.at("id")), c.id)
				contains(t, f.at("error"), c.want)
			}
			equal(t, p.tool("quick", "{}").said(), "ok")
		}
		p.sendBad(`{"jsonrpc":"2.0","id":77,"result":{}}`)
		p.sendBad(p.request("tools/call", `"name":"quick","arguments":[1]`, ""))
		equal(t, p.next().code(), "-32602")
	})
}

func TestBatches(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "quick", sayOK)
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		batch := "[" + p.request("tools/call", `"name":"quick"`, "") + "," + cancellation(99) + "," + p.request("unheard", "", "") + "]"
		if !revision.Find(version).Batches {
			p.sendBad(batch)
			equal(t, p.next().code()+p.next().code(), "-32600-32600")
			return
		}
		p.send("[" + cancellation(99) + "]") // which is owed nothing
		p.send(batch)
		f := p.next()
		equal(t, len(f.list()), 2)
		contains(t, f, `"ok"`, "-32601")
	})
}

func TestProgressAndLogs(t *testing.T) {
	srv := newServer(t, server.Options{})
	requests := make(chan *server.Request, 10)
	addTool(t, srv, "talk", func(_ context.Context, req *server.Request) (string, error) {
		for _, n := range []float64{0, 2, 2, 1} {
			req.Progress(mcp.Progress{Progress: n, Message: "busy"})
		}
		requests <- req
		return string(req.LogLevel()), errors.Join(
			req.Log(mcp.LogMessage{Level: mcp.LogDebug, Data: []byte(`"fine"`)}),
			req.Log(mcp.LogMessage{Level: mcp.LogError, Data: []byte(`"grave"`)}))
	})
	eachOf(t, func(t *testing.T, version string) {
		p, meta := dial(t, srv, version, "{}"), `"progressToken":"t"`
		if version == modern {
			equal(t, p.tool("talk", "{}").said(), "")
			<-requests
			meta += `,"` + mcp.MetaLogLevel + `":"warning"`
		} else {
			equal(t, p.call("logging/setLevel", `"level":"warning"`).at("result"), "{}")
		}
		p.send(p.request("tools/call", `"name":"talk"`, meta))
		equal(t, p.next().at("params", "progress"), "0")
		contains(t, p.next().at("params"), `"progress":2`, `"progressToken":"t"`)
		equal(t, p.next().at("params", "data").text(), "grave")
		equal(t, p.next().said(), "warning")
		(<-requests).Progress(mcp.Progress{Progress: 9})
		equal(t, p.call("tools/list", "").at("method"), "")
	})
}

func TestCustomMessagesBothWays(t *testing.T) {
	notices := make(chan string, 10)
	srv := newServer(t, server.Options{
		OnRequest: func(ctx context.Context, req *server.Request, _ json.RawMessage) (any, error) {
			var back struct{ N int }
			err := errors.Join(req.Notify("heard", nil), req.Call(ctx, "count", nil, &back))
			return map[string]string{"got": fmt.Sprint(req.Method(), back.N, errors.Is(err, errors.ErrUnsupported))}, nil
		},
		OnNotification: func(_ context.Context, conn *server.Conn, method string, _ json.RawMessage) {
			if method == "boom" {
				panic("boom")
			}
			notices <- method + conn.ID()
		},
	})
	p := dial(t, srv, handshake, "{}")
	conn := srv.Conns()[0]
	equal(t, p.call("mine", "").at("method").text(), "heard")
	p.send(response(p.next(), `{"N":3}`))
	equal(t, p.next().at("result", "got").text(), "mine3 false")
	for _, method := range []string{"boom", "one", "two"} {
		p.send(`{"jsonrpc":"2.0","method":"` + method + `"}`)
	}
	for _, method := range []string{mcp.NotifyInitialized, "one", "two"} {
		equal(t, <-notices, method+conn.ID())
	}
	pinged := make(chan error)
	go func() { pinged <- conn.Ping(t.Context()) }()
	p.send(response(p.next(), "{}"))
	must(t, errors.Join(<-pinged, conn.Log(mcp.LogMessage{Level: mcp.LogError})))
	equal(t, p.next().at("method").text(), mcp.NotifyLog)
	conn.Close()
	must(t, <-p.served)
	<-conn.Done()

	p = dial(t, srv, modern, "{}")
	equal(t, p.call("mine", "").at("method").text(), "heard")
	equal(t, p.next().at("result", "got").text(), "mine0 true")
	equal(t, errors.Is(srv.Conns()[0].Ping(t.Context()), errors.ErrUnsupported), true)
}

func TestEndOfInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		g := addGate(t, srv, mcp.Tool{Name: "endless"})
		addTool(t, srv, "short", func(context.Context, *server.Request) (string, error) {
			time.Sleep(time.Second)
			return "made it", nil
		})
		p := open(t, srv, modern, "{}")
		p.send(p.request("tools/call", `"name":"endless"`, ""))
		p.send(p.request("tools/call", `"name":"short"`, ""))
		p.in.Close()
		equal(t, p.next().said(), "made it")
		contains(t, (<-g.stopped).Error(), "disconnected")
		must(t, <-p.served)
	})
}

func TestLastResponseWaitsForASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		addTool(t, srv, "quick", sayOK)
		fromServer, out := io.Pipe()
		go func() {
			request := (&speaker{version: modern, caps: "{}"}).request("tools/call", `"name":"quick"`, "")
			out.CloseWithError(srv.Serve(t.Context(), strings.NewReader(request), out))
		}()
		time.Sleep(10 * time.Second)
		got, err := io.ReadAll(fromServer)
		must(t, err)
		equal(t, frame(got).said(), "ok")
	})
}

func TestClientThatStopsReadingCostsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		var sent atomic.Int64
		addTool(t, srv, "flood", func(_ context.Context, req *server.Request) (string, error) {
			for range 1000 {
				if err := req.Notify("noise", map[string]string{"a": strings.Repeat("x", 100_000)}); err != nil {
					return "", err
				}
				sent.Add(1)
			}
			return "", nil
		})
		in, toServer := io.Pipe()
		unread, out := io.Pipe()
		served := make(chan error)
		go func() { served <- srv.Serve(t.Context(), in, out) }()
		fmt.Fprintln(toServer, (&speaker{version: modern, caps: "{}"}).request("tools/call", `"name":"flood"`, ""))
		synctest.Wait()
		if n := sent.Load(); n == 0 || n > 100 {
			t.Errorf("%d notifications of 100 kB were queued", n)
		}
		unread.Close()
		contains(t, fmt.Sprint(<-served), "writing to the client")
	})
}

func TestShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		g := addGate(t, srv, mcp.Tool{Name: "slow"})
		p := open(t, srv, modern, "{}")
		p.call("subscriptions/listen", `"notifications":{}`)
		p.send(p.request("tools/call", `"name":"slow"`, ""))
		<-g.entered
		done := make(chan error, 1)
		go func() { done <- srv.Shutdown(t.Context()) }()
		equal(t, p.next().at("result", "_meta", mcp.MetaSubscriptionID), "1")
		contains(t, p.next(), mcp.NotifyCancelled, `"requestId":1`)
		contains(t, p.tool("slow", "{}").at("error"), "shutting down")
		equal(t, len(done), 0)
		close(g.release)
		equal(t, p.next().said(), "released")
		must(t, errors.Join(<-done, <-p.served))
		equal(t, errors.Is(srv.Serve(t.Context(), strings.NewReader(""), io.Discard), server.ErrClosed), true)

		srv = newServer(t, server.Options{})
		g = addGate(t, srv, mcp.Tool{Name: "slow"})
		p = open(t, srv, modern, "{}")
		p.send(p.request("tools/call", `"name":"slow"`, ""))
		<-g.entered
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, errors.Is(srv.Shutdown(ctx), context.DeadlineExceeded), true)
		contains(t, p.next().at("error"), "shutting down")
	})
}

type echoIn struct {
	Text string `json:"text"`
}

func echo(_ context.Context, _ *server.Request, in echoIn) (string, error) { return in.Text, nil }

func serveChild() {
	srv := server.New(server.Options{Limits: server.Limits{Linger: time.Minute}})
	if err := errors.Join(server.AddTool(srv, mcp.Tool{Name: "echo"}, echo), srv.ServeStdio(context.Background())); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestServeStdio(t *testing.T) {
	text := strings.Repeat("é\n", 1<<19)
	args, err := json.Marshal(echoIn{text})
	must(t, err)
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0")
	child.Stdin = strings.NewReader((&speaker{version: modern, caps: "{}"}).request("tools/call", `"name":"echo","arguments":`+string(args), ""))
	out, err := child.Output()
	must(t, err)
	equal(t, frame(out).said() == text, true)
}

// FuzzServe gives a session any bytes. Whatever they are, each line that comes
// back is JSON, and a request after them is answered.
func FuzzServe(f *testing.F) {
	for _, version := range []string{modern, mcp.Protocol20250326} {
		s := speaker{version: version, caps: everyInput}
		f.Add(s.request("tools/call", `"name":"echo","arguments":{"text":"a"},"requestState":"v1.AA"`, `"progressToken":1`))
		f.Add("[" + s.request("resources/read", `"uri":"a:b"`, "") + "," + s.request("tools/list", `"cursor":"YWZ0ZXI6"`, "") + "]")
		f.Add(s.request("subscriptions/listen", `"notifications":{"resourceSubscriptions":["a:b"]}`, "") + "\n" + cancellation(s.lastID))
	}
	srv := newServer(f, server.Options{ReadResource: readText, Limits: server.Limits{Linger: time.Minute}})
	must(f, server.AddTool(srv, mcp.Tool{Name: "echo"}, echo))
	f.Fuzz(func(t *testing.T, text string) {
		hello := (&speaker{version: mcp.Protocol20250326, caps: "{}"}).hello()
		var out strings.Builder
		must(t, srv.Serve(t.Context(), strings.NewReader(hello+"\n"+text+"\n"+`{"jsonrpc":"2.0","id":"the last","method":"ping"}`), &out))
		for line := range strings.Lines(out.String()) {
			equal(t, json.Valid([]byte(line)), true)
		}
		contains(t, out.String(), `"id":"the last"`)
	})
}
