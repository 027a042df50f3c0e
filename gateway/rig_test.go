package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/oidctest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// How each kind of message is relayed is tested with real processes, in cmd/patchbay.
func TestMain(m *testing.M) {
	codemode.Main()
	goleak.VerifyTestMain(m)
}

const (
	newEra = mcp.Protocol20260728
	oldEra = mcp.Protocol20251125
)

// patience is far more than any test needs, even on a busy machine.
const patience = 8 * time.Minute

type args = map[string]any

// A rig has what the gateways of one test share.
type rig struct {
	testing.TB
	ctx        context.Context
	web        *http.Client
	idp        *oidctest.Provider
	up         *upstream
	log, audit journal
}

func newRig(tb testing.TB) *rig {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	r := &rig{TB: tb, ctx: ctx, idp: oidctest.New(tb), web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	r.up = newUpstream(r, server.Options{})
	tb.Cleanup(func() {
		cancel()
		r.web.CloseIdleConnections()
		if r.wantNot(r.log.String(), "panic", "eyJ"); tb.Failed() { // a JWT begins so
			tb.Logf("the gateway said:\n%.4000s", r.log.String())
		}
	})
	return r
}

func eachEra(t *testing.T, test func(r *rig, revision string)) {
	t.Parallel()
	for _, revision := range []string{oldEra, newEra} {
		t.Run(revision, func(t *testing.T) { test(newRig(t), revision) })
	}
}

func acrossEras(t *testing.T, test func(r *rig, revision, upstream string)) {
	t.Parallel()
	for _, upstream := range []string{oldEra, newEra} {
		for _, revision := range []string{oldEra, newEra} {
			t.Run(revision+" to "+upstream, func(t *testing.T) { test(newRig(t), revision, upstream) })
		}
	}
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.Errorf("no %q in %.2000q", part, got)
		}
	}
}

func (r *rig) wantNot(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			r.Errorf("%q is in %.2000q", part, got)
		}
	}
}

func (r *rig) equal(got, want any) {
	if r.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("got %.2000v, want %.2000v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) eventually(done func() bool) {
	for r.Helper(); !done(); time.Sleep(5 * time.Millisecond) {
		r.must(r.ctx.Err())
	}
}

func receive[T any](r *rig, ch <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-ch:
	case <-r.ctx.Done():
		r.Fatal("nothing came")
	}
	return value
}

// A journal is a log that can be read while it is written.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// config has the rig's upstream as "up", in the given revision.
func (r *rig) config(revision string) host.Options {
	return host.Options{Servers: []host.Server{{Name: "up", InProcess: r.up.Server, Protocol: revision}}}
}

// A site is a gateway that serves HTTP.
type site struct {
	*gateway.Gateway
	*rig
	origin, url string
}

// serve starts a gateway that takes the rig's tokens, unless opts has another way to tell users.
func (r *rig) serve(config host.Options, opts gateway.Options) *site {
	r.Helper()
	config.Audit.Logger, config.HTTPClient = slog.New(slog.NewJSONHandler(&r.audit, nil)), r.web
	h, err := host.New(config)
	r.must(err)
	web := httptest.NewUnstartedServer(nil)
	s := &site{rig: r, origin: "http://" + web.Listener.Addr().String()}
	if s.url = s.origin + "/mcp"; opts.URL == "" {
		opts.URL = s.url
	}
	if opts.Identify == nil && opts.OIDC == nil {
		opts.OIDC = new(gateway.OIDC)
	}
	if o := opts.OIDC; o != nil {
		o.Issuer, o.Audience, o.HTTPClient = r.idp.URL, oidctest.Audience, r.web
	}
	opts.Logger = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.Gateway, err = gateway.New(h, opts)
	r.must(err)
	web.Config.Handler = s.Gateway
	web.Start()
	r.Cleanup(func() {
		s.Close()
		web.Close()
		h.Close()
	})
	return s
}

// A reply is an HTTP response that has been read.
type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) String() string {
	return fmt.Sprint(r.status, " ", r.header.Get("WWW-Authenticate"), " ", r.body)
}

func (r *rig) fetch(via *http.Client, method, url, body string, header ...string) reply {
	r.Helper()
	req, err := http.NewRequestWithContext(r.ctx, method, url, strings.NewReader(body))
	r.must(err)
	for ; len(header) > 0; header = header[2:] {
		req.Header.Set(header[0], header[1])
	}
	resp, err := via.Do(req)
	r.must(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	r.must(err)
	return reply{resp.StatusCode, resp.Header, string(data)}
}

func (s *site) post(token, body string, header ...string) reply {
	s.Helper()
	return s.fetch(s.web, http.MethodPost, s.url, body, append(header, "Authorization", "Bearer "+token, "Accept", "application/json")...)
}

// hello makes the handshake of 2025-11-25.
func (s *site) hello(token string) reply {
	s.Helper()
	return s.post(token, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}`)
}

// inSession makes a request in the protocol session that hello began.
func (s *site) inSession(token string, hello reply, method string, params args) reply {
	s.Helper()
	body, err := json.Marshal(args{"jsonrpc": "2.0", "id": 2, "method": method, "params": params})
	s.must(err)
	return s.post(token, string(body), "Mcp-Session-Id", hello.header.Get("Mcp-Session-Id"))
}

var (
	withForms = args{"elicitation": args{"form": args{}}}
	withTasks = args{"elicitation": args{"form": args{}}, "extensions": args{mcp.ExtensionTasks: args{}}}
)

// request makes one of 2026-07-28.
func (s *site) request(token, method string, capabilities, params args) reply {
	s.Helper()
	params["_meta"] = args{mcp.MetaProtocolVersion: newEra, mcp.MetaClientCapabilities: capabilities}
	body, err := json.Marshal(args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	s.must(err)
	name, _ := params["name"].(string)
	task, _ := params["taskId"].(string)
	return s.post(token, string(body), "Mcp-Protocol-Version", newEra, "Mcp-Method", method, "Mcp-Name", name+task)
}

// result holds the members of results that the tests go by.
type result struct {
	TaskID, Status, RequestState string
	Task                         struct{ TaskID string }
	InputRequests                map[string]struct{ Params mcp.ElicitParams }
}

func (r *rig) result(of reply) result {
	r.Helper()
	var frame struct{ Result *result }
	if json.Unmarshal([]byte(of.body), &frame) != nil || frame.Result == nil {
		r.Fatalf("no result in %v", of)
	}
	return *frame.Result
}

// answers accepts each of the result's questions with the same content.
func (r result) answers(content args) args {
	all := args{}
	for key := range r.InputRequests {
		all[key] = args{"action": "accept", "content": content}
	}
	return all
}

// A guest is a client of a gateway.
type guest struct {
	*client.Client
	r *rig
}

func (s *site) dial(token, revision string, opts client.Options) (*guest, error) {
	opts.Protocol = revision
	c, err := client.Connect(s.ctx, client.Endpoint{URL: s.url, HTTPClient: s.web, Header: http.Header{"Authorization": {"Bearer " + token}}}, &opts)
	if err == nil {
		s.Cleanup(func() { c.Close() })
	}
	return &guest{c, s.rig}, err
}

func (s *site) connect(token, revision string, h elicitation.Handler) *guest {
	s.Helper()
	g, err := s.dial(token, revision, client.Options{Handlers: client.Handlers{Elicitation: h}})
	s.must(err)
	return g
}

// as connects a user who answers no questions.
func (s *site) as(user, revision string) *guest {
	s.Helper()
	return s.connect(s.idp.Token(user, nil), revision, elicitation.Handler{})
}

// call returns the outcome and the text.
func (g *guest) call(tool string, arguments any, opts ...client.CallOption) string {
	r := g.Call(g.r.ctx, tool, arguments, append(opts, client.WithoutChecks())...)
	return r.Outcome.String() + " " + r.Text()
}

func (g *guest) tools() string {
	g.r.Helper()
	var all []byte
	for tool, err := range g.Tools(g.r.ctx, client.WithoutCache()) {
		g.r.must(err)
		data, err := json.Marshal(tool)
		g.r.must(err)
		all = append(all, data...)
	}
	return string(all)
}

// answering puts a name, and the question, in each answer.
func answering(name string) elicitation.Handler {
	return elicitation.Handler{Form: func(_ context.Context, f *elicitation.Form) (elicitation.Answer, error) {
		return elicitation.Answer{Action: elicitation.Accept, Values: args{"name": name + "/" + f.Message}}, nil
	}}
}

// An upstream is a server that notes the payments that it has made.
type upstream struct {
	*server.Server
	paid           journal
	begun, stopped chan string // by "wait" and "job"
	release        chan struct{}
}

type text struct {
	Text string `json:"text,omitempty"`
}

func askName(req *server.Request, message string) (string, error) {
	who, _, err := server.Form[struct {
		Name string `json:"name"`
	}](req, "name", message)
	return who.Name, err
}

func newUpstream(r *rig, opts server.Options) *upstream {
	u := &upstream{Server: server.New(opts), begun: make(chan string, 64), stopped: make(chan string, 64), release: make(chan struct{})}
	r.Cleanup(func() { u.Close() })
	add := func(tool mcp.Tool, run func(ctx context.Context, req *server.Request, text string) (string, error)) {
		r.must(server.AddTool(u.Server, tool, func(ctx context.Context, req *server.Request, in text) (string, error) { return run(ctx, req, in.Text) }))
	}
	wait := func(ctx context.Context, _ *server.Request, text string) (string, error) {
		u.begun <- text
		select {
		case <-u.release:
			return "released " + text, nil
		case <-ctx.Done():
			u.stopped <- text
			return "", ctx.Err()
		}
	}
	add(mcp.Tool{Name: "wait"}, wait)
	add(mcp.Tool{Name: "echo", Description: "Says the text back"}, func(_ context.Context, _ *server.Request, text string) (string, error) { return text, nil })
	add(mcp.Tool{Name: "widget", Meta: mcp.Meta{"ui": []byte(`{"visibility":["app"]}`)}}, wait)
	add(mcp.Tool{Name: "connection"}, func(_ context.Context, req *server.Request, _ string) (string, error) { return req.Conn().ID(), nil })
	add(mcp.Tool{Name: "ask"}, func(_ context.Context, req *server.Request, text string) (string, error) { return askName(req, text) })
	add(mcp.Tool{Name: "account"}, func(_ context.Context, req *server.Request, _ string) (string, error) {
		return "account of " + req.Principal().Subject, nil
	})
	add(mcp.Tool{Name: "job", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}, func(ctx context.Context, req *server.Request, text string) (string, error) {
		if text == "ask" {
			return askName(req, "in a task")
		}
		req.Progress(mcp.Progress{Message: "grinding " + text})
		return wait(ctx, req, text)
	})
	pay := mcp.Tool{Name: "pay", Description: "Sends money to a payee", InputSchema: []byte(
		`{"type":"object","properties":{"amount":{"type":"integer"},"to":{"type":"string"},"ask":{"type":"boolean"}},"required":["amount"]}`)}
	r.must(u.AddRawTool(pay, func(_ context.Context, req *server.Request, raw json.RawMessage) (*mcp.CallToolResult, error) {
		var err error
		if bytes.Contains(raw, []byte(`"ask"`)) {
			_, err = askName(req, "who signs")
		}
		if err == nil {
			_, err = u.paid.Write(raw)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text("paid " + string(raw))}}, err
	}, nil))
	return u
}

// A bank is an upstream over HTTP at which each person has an account.
type bank struct {
	*upstream
	url    string
	issuer *oidctest.Provider
	seen   journal // the headers of all its requests
}

func (r *rig) newBank() *bank {
	b := &bank{issuer: oidctest.New(r)}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintln(&b.seen, req.Header)
		b.Handler().ServeHTTP(w, req)
	}))
	r.Cleanup(web.Close)
	b.url = "http://" + web.Listener.Addr().String() + "/mcp"
	b.upstream = newUpstream(r, server.Options{HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: b.url, Issuers: []string{b.issuer.URL},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			subject, err := b.issuer.Subject(token)
			return &server.Principal{Subject: subject}, err
		},
	}}})
	web.Start()
	return b
}

func (b *bank) config() host.Options {
	return host.Options{Servers: []host.Server{{Name: "bank", URL: b.url, Protocol: newEra}}}
}

// byToken takes a bearer token for its user's name, followed by their groups.
func byToken(r *http.Request) (gateway.User, error) {
	words := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "+")
	switch words[0] {
	case "outage":
		return gateway.User{}, server.ErrUnavailable
	case "stranger":
		return gateway.User{ID: "stranger"}, errors.New("sesame")
	case "crash":
		panic("sesame")
	}
	return gateway.User{ID: words[0], Groups: words[1:]}, nil
}
