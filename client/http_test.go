package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

func TestHTTPHeadersOfEachRevision(t *testing.T) {
	for version, want := range map[string]string{
		webModern:            "2026-07-28||tools/call|ok",
		webHandshake:         "2025-11-25|session-0||",
		mcp.Protocol20250618: "2025-06-18|session-0||",
		mcp.Protocol20250326: "|session-0||",
	} {
		s := newWebServer(t, version, nil)
		c := webConnect(t, client.Endpoint{URL: s.URL, Header: http.Header{"x-team": {"blue"}, "Accept": {"text/plain"}}}, nil)
		webWantDone(t, c, "ok")
		h := s.served("ok")[0]
		got := h.Get("Mcp-Protocol-Version") + "|" + h.Get("Mcp-Session-Id") + "|" + h.Get("Mcp-Method") + "|" + h.Get("Mcp-Name")
		if got != want || h.Get("X-Team") != "blue" || h.Get("Accept") != "application/json, text/event-stream" {
			t.Errorf("%s: %v", version, h)
		}
		_ = c.Close()
		if n := len(s.served(http.MethodDelete)); (n == 1) == (version == webModern) {
			t.Errorf("%s: %d DELETE requests", version, n)
		}
	}
}

func TestHTTPProbeFallsBack(t *testing.T) {
	for name, probed := range map[string]func(*webRequest){
		"404":        func(r *webRequest) { http.NotFound(r.w, r.http) },
		"500":        func(r *webRequest) { r.w.WriteHeader(http.StatusInternalServerError) },
		"empty 200":  func(*webRequest) {},
		"202":        func(r *webRequest) { r.w.WriteHeader(http.StatusAccepted) },
		"any error":  func(r *webRequest) { r.refuse(http.StatusOK, mcp.CodeMethodNotFound, "what?") },
		"cut":        func(*webRequest) { panic(http.ErrAbortHandler) },
		"no answer":  (*webRequest).stall,
		"open, mute": func(r *webRequest) { r.stream(":\n\n"); r.stall() },
	} {
		t.Run(name, func(t *testing.T) {
			var s *webServer
			s = newWebServer(t, webHandshake, webHooks{"*": func(r *webRequest) {
				if r.Method == "server/discover" {
					probed(r)
				} else {
					s.behave(r)
				}
			}})
			c := webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{Limits: client.Limits{Probe: 100 * time.Millisecond}})
			if webWantDone(t, c, "ok"); c.Info().Protocol != webHandshake {
				t.Errorf("speaks %s", c.Info().Protocol)
			}
		})
	}
}

func TestHTTPRedeployCostsOneHandshake(t *testing.T) {
	for name, expired := range map[string]func(*webRequest){
		"404":      func(r *webRequest) { r.refuse(http.StatusNotFound, -32001, "Session not found") },
		"400":      func(r *webRequest) { r.refuse(http.StatusBadRequest, -32000, "No valid session ID provided") },
		"bare 400": func(r *webRequest) { r.w.WriteHeader(http.StatusBadRequest) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newWebServer(t, webHandshake, nil)
			s.expired = expired
			changed := make(chan struct{}, 100)
			c := webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{OnEvent: func(e client.Event) {
				if e.Kind == client.ToolsChanged {
					changed <- struct{}{}
				}
			}})
			webWantDone(t, c, "ok")
			s.deploy.Add(1)
			var calls sync.WaitGroup
			for range 16 {
				calls.Go(func() { webWantDone(t, c, "odd") })
			}
			calls.Wait()
			if handshakes, ran := len(s.served("initialize")), len(s.served("odd")); handshakes != 2 || ran != 16 {
				t.Errorf("%d handshakes, %d calls ran", handshakes, ran)
			}
			webAwait(t, changed)
			webWantDone(t, c, "since-1")
		})
	}
}

func TestHTTPBadReplyEndsOnlyItsCall(t *testing.T) {
	status := func(code int, retryAfter string) func(*webRequest) {
		return func(r *webRequest) {
			r.w.Header().Set("Retry-After", retryAfter)
			r.w.WriteHeader(code)
		}
	}
	const page = "<html><head><title>Sign in</title></head></html>"
	for name, test := range map[string]struct {
		reply      func(*webRequest)
		cause      string
		mayHaveRun bool
	}{
		"400 with an error": {func(r *webRequest) { r.refuse(400, mcp.CodeInvalidParams, "bad city") }, "bad city", false},
		"404 with an error": {func(r *webRequest) { r.refuse(404, mcp.CodeMethodNotFound, "no method") }, "no method", false},
		"403":               {status(403, ""), "403", false},
		"429":               {status(429, ""), "429", false},
		"429 for an hour":   {status(429, "3600"), "1h", false},
		"503 for an hour":   {status(503, "3600"), "1h", false},
		"bare 503":          {status(503, ""), "503", true},
		"502":               {func(r *webRequest) { r.w.WriteHeader(502); r.write("text/html", page) }, "Sign in", true},
		"endless error":     {func(r *webRequest) { r.w.WriteHeader(500); r.stream("oops"); r.stall() }, "oops", true},
		"HTML":              {func(r *webRequest) { r.write("text/html", page) }, "HTML", true},
		"HTML as JSON":      {func(r *webRequest) { r.write("application/json", page) }, "HTML", true},
		"202":               {status(202, ""), "empty", true},
		"another's answer":  {func(r *webRequest) { r.ID = []byte("987654"); r.reply(webDone) }, "not a response", true},
		"cut JSON":          {func(r *webRequest) { r.w.Header().Set("Content-Length", "999"); r.reply(webDone) }, "ended early", true},
		"cut stream":        {func(r *webRequest) { r.stream("data: " + r.response(webDone)) }, "ended early", true},
		"lost reply":        {func(*webRequest) { panic(http.ErrAbortHandler) }, "disconnected", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			webBothEras(t, func(t *testing.T, version string) {
				s := newWebServer(t, version, webHooks{"odd": test.reply})
				// With this header net/http would by itself repeat a lost POST.
				c := webConnect(t, client.Endpoint{URL: s.URL, Header: http.Header{"Idempotency-Key": {"1"}}}, nil)
				webWantDone(t, c, "ok")
				_ = webWantFailure(t, c, test.cause, test.mayHaveRun)
				if webWantDone(t, c, "ok"); len(s.served("odd")) != 1 {
					t.Errorf("the call was sent %d times", len(s.served("odd")))
				}
			})
		})
	}
}

func TestHTTPErrorsAreTyped(t *testing.T) {
	s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
		r.w.Header().Set("Retry-After", "120")
		r.refuse(http.StatusTooManyRequests, -32005, "slow down")
	}})
	err := webWantFailure(t, s.connect(t), "slow down", false)
	refusal, ok := errors.AsType[*client.HTTPError](err)
	if !ok || refusal.Status != 429 || refusal.RetryAfter != 2*time.Minute || !errors.Is(err, &mcp.Error{Code: -32005}) {
		t.Errorf("got %#v", err)
	}
}

func TestHTTPBusyServerIsAskedAgain(t *testing.T) {
	var tries atomic.Int32
	s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
		if tries.Add(1) == 2 {
			r.reply(webDone)
			return
		}
		r.w.Header().Set("Retry-After", "0")
		r.w.WriteHeader(http.StatusServiceUnavailable)
	}})
	c := s.connect(t)
	webWantDone(t, c, "odd")
	if _ = webWantFailure(t, c, "503", false); tries.Load() != 5 {
		t.Errorf("%d tries in all", tries.Load())
	}
}

func TestHTTPCallThatNeverLeftDidNotRun(t *testing.T) {
	s := newWebServer(t, webModern, nil)
	s.Config.SetKeepAlivesEnabled(false)
	c := s.connect(t)
	webWantDone(t, c, "ok")
	s.Close()
	if err := webWantFailure(t, c, "dial", false); !errors.Is(err, client.ErrDisconnected) {
		t.Errorf("got %v", err)
	}
}

func TestHTTPRedirects(t *testing.T) {
	redirect := func(status int, target string) func(*webRequest) {
		return func(r *webRequest) { http.Redirect(r.w, r.http, target, status) }
	}
	for _, status := range []int{307, 308} {
		s := newWebServer(t, webHandshake, webHooks{"*": redirect(status, "/moved")})
		webWantDone(t, webConnect(t, client.Endpoint{URL: s.URL, Header: http.Header{"Authorization": {"Bearer x"}}}, nil), "ok")
		if got := s.served("ok")[0].Get("Authorization"); got != "Bearer x" {
			t.Errorf("%d: Authorization is %q", status, got)
		}
	}
	other := newWebServer(t, webModern, nil)
	for _, httpClient := range []*http.Client{nil, other.Client(), {}} {
		for cause, hook := range map[string]func(*webRequest){
			other.URL + "/there": redirect(307, other.URL+"/there?key=hidden-key"),
			"/login":             redirect(302, "/login"),
			"/loop":              redirect(308, "/loop"),
		} {
			s := newWebServer(t, webModern, webHooks{"odd": hook})
			c := webConnect(t, client.Endpoint{URL: s.URL, HTTPClient: httpClient}, nil)
			if err := webWantFailure(t, c, cause, false); strings.Contains(fmt.Sprint(err), "hidden-key") || len(s.served("GET")) > 0 {
				t.Errorf("%v; %d GET requests", err, len(s.served("GET")))
			}
		}
	}
	if other.accepted.Load() != 0 {
		t.Error("another origin was contacted")
	}
}

func TestHTTPUsersOwnClient(t *testing.T) {
	s := &webServer{version: webHandshake}
	s.hooks = webHooks{"odd": func(r *webRequest) {
		http.SetCookie(r.w, &http.Cookie{Name: "node", Value: "7"})
		r.reply(webDone)
	}}
	s.Server = httptest.NewTLSServer(s) // only its own client trusts it
	t.Cleanup(s.Close)
	httpClient := s.Client()
	httpClient.Jar, _ = cookiejar.New(nil)
	c := webConnect(t, client.Endpoint{URL: s.URL, HTTPClient: httpClient}, nil)
	webWantDone(t, c, "odd")
	if webWantDone(t, c, "ok"); s.served("ok")[0].Get("Cookie") != "node=7" || httpClient.CheckRedirect != nil {
		t.Errorf("headers: %v", s.served("ok")[0])
	}
}

// TestHTTPProxyVariables needs a process of its own: net/http reads them once.
func TestHTTPProxyVariables(t *testing.T) {
	if os.Getenv("BEHIND_TEST_PROXY") != "" {
		webWantDone(t, webConnect(t, client.Endpoint{URL: "http://plain.invalid/mcp"}, nil), "ok")
		if _, err := client.Connect(webContext(t), client.Endpoint{URL: "https://secure.invalid/mcp"}, nil); err == nil {
			t.Error("connected through a proxy that opens no tunnel")
		}
		return
	}
	proxy := newWebServer(t, webModern, nil)
	child := exec.CommandContext(webContext(t), os.Args[0], "-test.run=^TestHTTPProxyVariables$")
	child.Env = append(os.Environ(), "BEHIND_TEST_PROXY=1", "GORACE=atexit_sleep_ms=0",
		"HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	if out, err := child.CombinedOutput(); err != nil || len(proxy.served("ok")) != 1 || len(proxy.served("CONNECT")) == 0 {
		t.Errorf("%v; %d calls, %d tunnels\n%s", err, len(proxy.served("ok")), len(proxy.served("CONNECT")), out)
	}
}

func TestHTTPKeepsConnections(t *testing.T) {
	s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
		r.write("text/event-stream", "data: "+r.response(webDone)+"\n\n")
	}})
	c := s.connect(t)
	for range 50 {
		webWantDone(t, c, "ok")
		webWantDone(t, c, "odd")
	}
	// A call may start while the previous stream is still being read to its end.
	if n := s.accepted.Load(); n > 10 {
		t.Errorf("100 calls took %d connections", n)
	}
}

func TestHTTPMirrorsArgumentsAndRelistsOnMismatch(t *testing.T) {
	var wanted atomic.Value
	wanted.Store("Old")
	s := newWebServer(t, webModern, webHooks{
		"tools/list": func(r *webRequest) {
			const tool = `{"name":%q,"inputSchema":{"type":"object","properties":{"city":{"type":"string","x-mcp-header":%q}}}}`
			r.reply(fmt.Sprintf(`{"ttlMs":600000,"cacheScope":"public","tools":[`+tool+`,`+tool+`,`+tool+`]}`,
				"gå", wanted.Load(), "odd", "A", "invalid", "a b"))
		},
		"gå": func(r *webRequest) {
			if r.http.Header.Get("Mcp-Param-"+wanted.Load().(string)) != "=?base64?w6k=?=" {
				r.refuse(http.StatusBadRequest, mcp.CodeHeaderMismatch, "mismatch")
				return
			}
			r.reply(webDone)
		},
		"odd": func(r *webRequest) { r.refuse(http.StatusBadRequest, mcp.CodeHeaderMismatch, "mismatch") },
	})
	c := s.connect(t)
	for tool, err := range c.Tools(webContext(t)) {
		if err != nil || tool.Name == "invalid" {
			t.Errorf("listed %q, %v", tool.Name, err)
		}
	}
	for _, name := range []string{"Old", "New"} {
		wanted.Store(name)
		if r := c.Call(webContext(t), "gå", map[string]string{"city": "é"}); r.Outcome != client.OK {
			t.Errorf("%s: %v", name, r.Err)
		}
	}
	if sent := s.served("gå"); len(sent) != 3 || sent[0].Get("Mcp-Name") != "=?base64?Z8Ol?=" {
		t.Errorf("sent %v", sent)
	}
	if _ = webWantFailure(t, c, "mismatch", false); len(s.served("odd")) != 2 {
		t.Errorf("a lasting mismatch was sent %d times", len(s.served("odd")))
	}
}

func TestHTTPSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	quote := func(r *webRequest) string {
		return r.http.RequestURI + " " + strings.TrimPrefix(r.http.Header.Get("Authorization"), "Bearer ") + " " + r.http.Header.Get("X-Key")
	}
	for name, hook := range map[string]func(*webRequest){
		"as text":     func(r *webRequest) { http.Error(r.w, quote(r), http.StatusForbidden) },
		"as an error": func(r *webRequest) { r.refuse(http.StatusUnauthorized, -32001, quote(r)) },
		"as a target": func(r *webRequest) { http.Redirect(r.w, r.http, r.http.RequestURI, http.StatusFound) },
		"by net/http": func(*webRequest) { panic(http.ErrAbortHandler) },
	} {
		s := newWebServer(t, webHandshake, webHooks{"*": hook})
		for _, transport := range []client.Transport{"", client.SSE} {
			var log bytes.Buffer
			_, err := client.Connect(webContext(t), client.Endpoint{
				URL:       strings.Replace(s.URL, "//", "//user:SECRET-1@", 1) + "/s/SECRET-0123456789/mcp?key=SECRET-2",
				Header:    http.Header{"Authorization": {"Bearer SECRET-3"}, "X-Key": {"SECRET-4"}},
				Transport: transport, HTTPClient: &http.Client{},
			}, &client.Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
			if err == nil || strings.Contains(err.Error()+log.String(), "SECRET") {
				t.Errorf("%s: %v\n%s", name, err, &log)
			}
		}
	}
	for _, endpoint := range []client.Endpoint{
		{URL: "http://127.0.0.1:port/?key=SECRET"},
		{URL: "127.0.0.1/SECRET"},
		{URL: "http://127.0.0.1/", Header: http.Header{"X-Key": {"SECRET\n"}}},
		{URL: "http://127.0.0.1/", Header: http.Header{"X-Key: SECRET": nil}},
	} {
		if _, err := client.Connect(webContext(t), endpoint, nil); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("bad endpoint: %v", err)
		}
	}
}
