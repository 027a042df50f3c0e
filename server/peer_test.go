package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/wirecheck"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const (
	modern    = mcp.Protocol20260728
	handshake = mcp.Protocol20251125

	everyInput = `{"roots":{},"sampling":{},"elicitation":{"form":{},"url":{}}}`
	withTasks  = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`

	// childVariable makes the test binary a server on standard input and output.
	childVariable = "PATCHBAY_TEST_SERVER"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		serveChild()
		return
	}
	goleak.VerifyTestMain(m)
}

// frame is JSON text that is read by path.
type frame string

func (f frame) at(path ...string) frame { return frame(codec.Get([]byte(f), path...)) }
func (f frame) text() string            { return codec.Unquote([]byte(f)) }
func (f frame) code() string            { return string(f.at("error", "code")) }

func (f frame) list() (items []frame) {
	for item := range codec.Elements([]byte(f)) {
		items = append(items, frame(item))
	}
	return items
}

// said returns the text of a tool result's first block.
func (f frame) said() string {
	if blocks := f.at("result", "content").list(); len(blocks) > 0 {
		return blocks[0].at("text").text()
	}
	return "no content in " + string(f)
}

func equal[T ~string | ~int | ~int64 | ~bool](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.500v, want %v", got, want)
	}
}

func contains[T ~string](t *testing.T, got T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(got), part) {
			t.Fatalf("got %.1000s, want %s in it", got, part)
		}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newServer(tb testing.TB, opts server.Options) *server.Server {
	srv := server.New(opts)
	tb.Cleanup(func() { srv.Close() })
	return srv
}

// addTool adds a tool that takes any arguments and answers with text.
func addTool(tb testing.TB, srv *server.Server, name string, run func(context.Context, *server.Request) (string, error)) {
	tb.Helper()
	addToolAs(tb, srv, mcp.Tool{Name: name}, run)
}

func addToolAs(tb testing.TB, srv *server.Server, tool mcp.Tool, run func(context.Context, *server.Request) (string, error)) {
	tb.Helper()
	must(tb, server.AddTool(srv, tool, func(ctx context.Context, req *server.Request, _ json.RawMessage) (string, error) {
		return run(ctx, req)
	}))
}

func sayOK(context.Context, *server.Request) (string, error) { return "ok", nil }

// eachOf runs a subtest for each version, or for all if none is given.
func eachOf(t *testing.T, test func(t *testing.T, version string), versions ...string) {
	if versions == nil {
		versions = revision.Versions()
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

// speaker writes the requests of one revision.
type speaker struct {
	version, caps string
	lastID        int
}

// request returns a request with a new id. Params and meta are lists of members.
func (s *speaker) request(method, params, meta string) string {
	if s.version == modern {
		meta = strings.TrimSuffix(fmt.Sprintf(`%q:%q,%q:%s,%s`, mcp.MetaProtocolVersion, s.version, mcp.MetaClientCapabilities, s.caps, meta), ",")
	}
	if meta != "" {
		params = strings.TrimPrefix(params+`,"_meta":{`+meta+"}", ",")
	}
	s.lastID++
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, s.lastID, method, params)
}

func (s *speaker) hello() string {
	return s.request("initialize", fmt.Sprintf(`"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"peer","version":"1"}`, s.version, s.caps), "")
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d,"reason":"enough"}}`, id)
}

func response(request frame, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.at("id"), result)
}

// auditor checks the server's frames against the revision's schema, where the
// schemas are at hand. The tests run without them too.
type auditor struct{ checker *wirecheck.Checker }

func newAuditor(t *testing.T) auditor { return auditor{wirecheck.New(t)} }

func (a auditor) client(text string) { a.checker.Client([]byte(text)) }

func (a auditor) server(f frame) frame {
	a.checker.Server([]byte(f))
	return f
}

// peer is a client that speaks raw frames on a stream.
type peer struct {
	speaker
	t       *testing.T
	audit   auditor
	in      io.WriteCloser
	frames  chan frame
	served  chan error
	greeted frame
}

// open connects without saying anything.
func open(t *testing.T, srv *server.Server, version, caps string) *peer {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	p := &peer{
		speaker: speaker{version: version, caps: caps}, t: t, audit: newAuditor(t),
		in: toServer, frames: make(chan frame, 1000), served: make(chan error, 1),
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		p.served <- srv.Serve(ctx, in, out)
		out.Close()
	}()
	go func() {
		defer close(p.frames)
		for lines := bufio.NewReader(fromServer); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			p.frames <- frame(strings.TrimSpace(line))
		}
	}()
	t.Cleanup(func() {
		cancel()
		for f := range p.frames {
			p.audit.server(f)
		}
	})
	return p
}

// dial connects and makes the handshake, if the revision has one.
func dial(t *testing.T, srv *server.Server, version, caps string) *peer {
	p := open(t, srv, version, caps)
	if version == modern {
		p.greeted = p.call("server/discover", "").at("result")
		return p
	}
	p.send(p.hello())
	p.greeted = p.next().at("result")
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	equal(t, p.call("ping", "").at("result"), "{}")
	return p
}

func (p *peer) send(text string) {
	p.t.Helper()
	p.audit.client(text)
	p.sendBad(text)
}

// sendBad sends text that need not be valid.
func (p *peer) sendBad(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, text+"\n")
	must(p.t, err)
}

func (p *peer) next() frame {
	p.t.Helper()
	select {
	case f, ok := <-p.frames:
		if !ok {
			p.t.Fatal("the server has hung up")
		}
		return p.audit.server(f)
	case <-time.After(time.Minute):
		p.t.Fatal("the server is silent")
		return ""
	}
}

// call sends a request and returns the next frame.
func (p *peer) call(method, params string) frame {
	p.t.Helper()
	p.send(p.request(method, params, ""))
	return p.next()
}

func (p *peer) tool(name, args string) frame {
	p.t.Helper()
	return p.call("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, name, args))
}

// converse makes a request and answers every question, as its era does that.
// Answer gets a request and returns the result for it.
func (p *peer) converse(method, params string, answer func(question frame) string) frame {
	p.t.Helper()
	for f := p.call(method, params); ; {
		switch {
		case f.at("method") != "":
			p.send(response(f, answer(f)))
			f = p.next()
		case f.at("result", "resultType").text() == "input_required":
			f = p.call(method, params+nextRound(f, answer))
		default:
			return f
		}
	}
}

// nextRound returns the members that take a call on from an interim result.
func nextRound(interim frame, answer func(question frame) string) string {
	var answers []string
	for key, question := range codec.Members([]byte(interim.at("result", "inputRequests"))) {
		answers = append(answers, fmt.Sprintf("%q:%s", key, answer(frame(question))))
	}
	members := `,"inputResponses":{` + strings.Join(answers, ",") + "}"
	if state := interim.at("result", "requestState"); state != "" {
		members += `,"requestState":` + string(state)
	}
	return members
}

// oblige answers any question.
func oblige(question frame) string {
	switch question.at("method").text() {
	case mcp.MethodListRoots:
		return `{"roots":[{"uri":"file:///work"}]}`
	case mcp.MethodCreateMessage:
		return `{"role":"assistant","model":"m","content":{"type":"text","text":"sampled"}}`
	}
	if question.at("params", "mode").text() == mcp.ElicitURL {
		return `{"action":"accept"}`
	}
	return `{"action":"accept","content":{"name":"Ada"}}`
}

type nameForm struct {
	Name string `json:"name"`
}

func askName(_ context.Context, req *server.Request) (string, error) {
	who, _, err := server.Form[nameForm](req, "name", "Who?")
	return "hello " + who.Name, err
}
