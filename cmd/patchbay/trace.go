package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
	"github.com/patchbay/patchbay/internal/secret"
	"github.com/patchbay/patchbay/internal/transcript"
	"github.com/patchbay/patchbay/termtext"
)

// traceBytes is how much of one message is shown, without --verbose.
const traceBytes = 4096

// secretsInProse finds credentials that no key marks, as in a server's log.
var secretsInProse = []*regexp.Regexp{
	regexp.MustCompile(`\b(?:Bearer|Basic|DPoP) [\w.~+/=-]{16,}`),
	regexp.MustCompile(`(?i)(?:token|assertion|secret|password|api[_-]?key)(?:=|"?: ?")[^\s&"]+`),
	regexp.MustCompile(`[^\s/:@]+:[^\s/@]+@`),
}

// A tracer writes the lines of --trace: seconds since the start, who, and what.
type tracer struct {
	app   *app
	start time.Time

	mu       sync.Mutex
	redactor *transcript.Redactor
}

func newTracer(a *app) *tracer {
	return &tracer{app: a, start: time.Now(), redactor: transcript.NewRedactor(nil, secretsInProse, os.Environ())}
}

func (t *tracer) say(who, what, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text = t.redactor.Text(text); len(text) > traceBytes && !t.app.verbose {
		text = fmt.Sprintf("%s… (%d bytes; --verbose shows all)", strings.ToValidUTF8(text[:traceBytes], ""), len(text))
	}
	fmt.Fprintln(t.app.stderr, termtext.Line(fmt.Sprintf("%7.3f %s %s %s", time.Since(t.start).Seconds(), who, what, text)))
}

func (t *tracer) remember(secrets ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range secrets {
		t.redactor.Remember(s)
	}
}

// watch makes a Host's HTTP show, and learns the secrets in its servers' definitions.
func (t *tracer) watch(opts *host.Options) {
	var next http.RoundTripper = httpclient.NewTransport()
	if opts.Guard != nil {
		next = client.GuardedHTTPClient(opts.Guard).Transport
	}
	opts.HTTPClient, opts.Guard = &http.Client{Transport: tracedHTTP{t, next}}, nil
	for _, s := range opts.Servers {
		t.remember(s.Auth.Token, s.Auth.ClientSecret)
		t.remember(httpclient.Secrets(s.URL, s.Header)...)
		if s.REST != nil {
			t.remember(httpclient.Secrets(s.REST.URL, nil)...)
		}
		for name, value := range s.Env {
			if secret.IsKey(name, nil) {
				t.remember(value)
			}
		}
		for i, arg := range s.Args {
			if flag, value, joined := strings.Cut(arg, "="); joined && secret.IsKey(flag, nil) {
				t.remember(value)
			} else if strings.HasPrefix(arg, "-") && secret.IsKey(arg, nil) && i+1 < len(s.Args) {
				t.remember(s.Args[i+1])
			}
		}
	}
}

// A traceHandler shows the library's log, which has the messages and the servers'
// standard error.
type traceHandler struct {
	*tracer
	attrs []slog.Attr
}

func (h traceHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level == clientcore.LevelTraffic || level >= slog.LevelInfo || h.app.verbose && level >= slog.LevelDebug
}

func (h traceHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return traceHandler{h.tracer, slices.Concat(h.attrs, attrs)}
}

func (h traceHandler) WithGroup(string) slog.Handler { return h }

func (h traceHandler) Handle(_ context.Context, r slog.Record) error {
	values := map[string]string{"server": "patchbay"}
	r = r.Clone()
	r.AddAttrs(h.attrs...)
	for attr := range r.Attrs {
		values[attr.Key] = attr.Value.Resolve().String()
	}
	server := values["server"]
	delete(values, "server")
	switch {
	case r.Level == clientcore.LevelTraffic:
		marks := map[string]string{clientcore.TrafficSent: "->", clientcore.TrafficReceived: "<-", clientcore.TrafficFailed: "failed"}
		h.say(server, marks[r.Message], values["data"])
	case r.Message == "server stderr":
		h.say(server, "stderr", values["line"])
	default:
		text := r.Message
		for _, key := range slices.Sorted(maps.Keys(values)) {
			text += "; " + key + ": " + values[key]
		}
		h.say(server, "log", text)
	}
	return nil
}

// tracedHTTP shows the head of each request and reply, those of logins included.
// It shows no body: the messages come from the log, and OAuth's are all secrets.
type tracedHTTP struct {
	*tracer
	next http.RoundTripper
}

func (t tracedHTTP) RoundTrip(req *http.Request) (*http.Response, error) {
	place := &url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path, RawPath: req.URL.RawPath, ForceQuery: req.URL.RawQuery != ""}
	request := req.Method + " " + place.String()
	t.say("http", "->", request+t.headers(req.Header))
	began := time.Now()
	resp, err := t.next.RoundTrip(req)
	took := time.Since(began).Round(time.Millisecond)
	if err != nil {
		t.say("http", "failed", fmt.Sprintf("%s after %v: %v", request, took, err))
	} else {
		t.say("http", "<-", fmt.Sprintf("%s to %s after %v%s", resp.Status, request, took, t.headers(resp.Header)))
	}
	return resp, err
}

// headers gives the values of the headers that explain the protocol, and of any
// others only the names.
func (t tracedHTTP) headers(h http.Header) (text string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value := strings.Join(h[name], ", ")
		switch name {
		case "Accept", "Cache-Control", "Connection", "Content-Length", "Date", "User-Agent":
			continue
		case "Content-Encoding", "Content-Type", "Mcp-Method", "Mcp-Protocol-Version", "Retry-After", "Server", "Www-Authenticate":
		case "Location":
			value, _, _ = strings.Cut(value, "?")
		default:
			if secret.IsKey(name, nil) && name != "Set-Cookie" { // which comes back as Cookie, without its attributes
				t.remember(httpclient.Secrets("", http.Header{name: h[name]})...)
			}
			value = "[redacted]"
		}
		text += " | " + name + ": " + value
	}
	return text
}
