package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
)

const helloBody = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`

func TestServeAppliesPolicyAndPins(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra, `"policy":{"deny":["up:fail"],"approve":["up:note"],"pins":"tools.lock"}`, `"audit":{"file":"audit.jsonl"}`)
	r.must(r.command("pin").Run())
	r.env["DRIFT_log"] = "Now it says something else"
	g := r.connect(r.stdio(), newEra, answering("ann"))
	r.wantNot(listing(g.Tools(r.ctx)), "up__fail", "up__log")
	r.want(g.say("echo", "hi"), "ok hi")
	r.want(g.say("fail", "", client.WithoutChecks()), "tool_error", "policy")
	r.want(told(g.Call(r.ctx, "up:fail", nil, client.WithoutChecks())), "tool_error", "policy")
	r.want(g.say("log", "", client.WithoutChecks()), "tool_error", "pin")
	r.want(g.say("note", ""), "tool_error", "cannot approve its own call")
	audit, err := os.ReadFile(filepath.Join(filepath.Dir(r.config), "audit.jsonl"))
	r.must(err)
	r.want(string(audit), "up:echo", "up:fail", "up:log", "up:note")
}

func TestServeWantsItsTokens(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	g := r.serve("--token-file", r.file("tokens", "# rotated yearly\r\nsesame-1\r\n\r\nsesame-2\r\n"))
	r.want(r.fetch(http.MethodPost, g.URL, helloBody), "401 ")
	for token, want := range map[string]string{"sesame-1": "200 ", "sesame-2": "200 ", "sesame": "401 ", "# rotated yearly": "401 "} {
		r.want(r.fetch(http.MethodPost, g.URL, helloBody, "Authorization", "Bearer "+token), want)
	}
	r.want(r.health(g), `200 OK {"status":"ok","up":1,"down":0}`)
}

func TestServeChecksOrigins(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	g := r.serve("--allow-origin", "https://app.example")
	r.want(r.fetch(http.MethodPost, g.URL, helloBody, "Origin", "https://app.example"), "200 ")
	r.want(r.fetch(http.MethodPost, g.URL, helloBody, "Origin", "https://other.example"), "403 ")
}

func TestServeHealthFollowsUpstreams(t *testing.T) {
	t.Parallel()
	const broken = `"broken":{"command":"fixture","args":["-mode","broken"]}`
	r := newRigOf(t, broken+`,"up":{"command":"upstream","required":true}`)
	g := r.serve()
	r.want(r.health(g), `200 OK {"status":"degraded","up":1,"down":1}`)
	r.want(r.connect(g.Endpoint, newEra, client.Handlers{}).say("echo", "hi"), "ok hi")

	r = newRigOf(t, `"silent":{"command":"fixture","args":["-mode","silent"]}`)
	r.want(r.health(r.serve("--start-wait", "10ms")), "503 ", `"down"`)
}

func TestServeLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	gateway := r.serve("--max-message-bytes", "8000", "--max-requests", "2")
	g := r.connect(gateway.Endpoint, newEra, client.Handlers{})
	r.want(g.say("echo", strings.Repeat("x", 7000)), "ok xxx")
	r.want(g.say("echo", strings.Repeat("x", 80000)), "protocol_error", "413", "8000")
	g.begin("forever")
	g.begin("forever")
	const third = `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{
		"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	r.want(r.fetch(http.MethodPost, gateway.URL, third, "Mcp-Protocol-Version", newEra, "Mcp-Method", "tools/list"), "503 ", "over the limit")
	r.want(r.health(gateway), "200 ")

	g = r.connect(r.serve("--timeout", "1s").Endpoint, newEra, client.Handlers{})
	r.want(g.say("await", "forever"), "protocol_error", "over the limit", "1000")
}

func TestServeDrains(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGTERM to send")
	}
	t.Parallel()
	for drain, want := range map[string]struct {
		outcome string
		code    int
	}{"1m": {"ok accept:ann/q", 0}, "10ms": {"_error", exitCanceled}} {
		r := newRig(t, newEra)
		gateway := r.serve("--drain", drain)
		asked, answer := make(chan struct{}), make(chan struct{})
		g := r.connect(gateway.Endpoint, oldEra, delayed(answering("ann"), asked, answer))
		call := g.Start(r.ctx, "up__ask", upstreamArgs{"q"})
		receive(r, asked)
		r.must(gateway.process.Signal(syscall.SIGTERM))
		if want.code == 0 {
			for !strings.Contains(r.fetch(http.MethodPost, gateway.URL, helloBody), "503 ") {
				time.Sleep(5 * time.Millisecond)
			}
			r.want(r.health(gateway), "503 ", "draining")
			close(answer)
		}
		r.want(told(call.Wait(r.ctx)), want.outcome)
		if code := receive(r, gateway.exit); code != want.code {
			t.Errorf("with --drain %s the exit code is %d", drain, code)
		}
	}
}

// delayed has h report a form, and hold its answer back until told.
func delayed(h client.Handlers, asked chan<- struct{}, answer <-chan struct{}) client.Handlers {
	fill := h.Elicitation.Form
	h.Elicitation.Form = func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
		close(asked)
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return fill(ctx, form)
	}
	return h
}

func TestServeDrainsOnStdio(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGTERM to send")
	}
	t.Parallel()
	r := newRig(t, newEra)
	asked, answer := make(chan struct{}), make(chan struct{})
	g := r.connect(r.stdio(), oldEra, delayed(answering("ann"), asked, answer))
	pid, err := strconv.Atoi(g.Call(r.ctx, "up__parent", nil).Text())
	r.must(err)
	process, err := os.FindProcess(pid)
	r.must(err)
	call := g.Start(r.ctx, "up__ask", upstreamArgs{"q"})
	receive(r, asked)
	r.must(process.Signal(syscall.SIGTERM))
	for !strings.Contains(g.say("echo", ""), "shutting down") {
		r.must(r.ctx.Err())
	}
	close(answer)
	r.want(told(call.Wait(r.ctx)), "ok accept:ann/q")
	receive(r, g.Done())
}
