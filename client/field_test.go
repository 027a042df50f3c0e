package client_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// These are faults of servers in the field, after public reports about other hosts.

// A byLine server answers each request with what it returns, and then goes on
// unless there is an error too.
type byLine func(id, method, version string) (string, error)

func (answer byLine) reply(request []byte) (string, error) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct{ ProtocolVersion string }
	}
	if json.Unmarshal(request, &m) != nil || m.ID == nil {
		return "", nil
	}
	return answer(string(m.ID), m.Method, m.Params.ProtocolVersion)
}

func (answer byLine) Serve(_ context.Context, in io.Reader, out io.Writer) error {
	for lines := bufio.NewScanner(in); lines.Scan(); {
		text, err := answer.reply(lines.Bytes())
		if _, _ = io.WriteString(out, text); err != nil {
			return err
		}
	}
	return nil
}

func rpcError(id, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":%q}}`+"\n", id, message)
}

// speaksOnly answers a handshake of one revision, and refuses any other.
func speaksOnly(only string, refuse byLine) byLine {
	return func(id, method, version string) (string, error) {
		switch {
		case method != mcp.MethodInitialize:
			return rpcError(id, "no such method"), nil
		case version != only:
			return refuse(id, method, version)
		}
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, webInitialized(only)), nil
	}
}

// overHTTP serves answer as Streamable HTTP, or else as HTTP+SSE. An error is
// sent as plain text under 400.
func overHTTP(t *testing.T, answer byLine, sse bool) client.Endpoint {
	var streams sync.Map
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text, err := answer.reply(body)
		stream, known := streams.Load(r.URL.RawQuery)
		switch {
		case sse && r.Method == http.MethodGet:
			events := make(chan string, 8)
			streams.Store(r.RemoteAddr, events)
			w.Header().Set("Content-Type", "text/event-stream")
			for event := "event: endpoint\ndata: /?" + r.RemoteAddr + "\n\n"; ; {
				_, _ = io.WriteString(w, event)
				w.(http.Flusher).Flush()
				select {
				case event = <-events:
				case <-r.Context().Done():
					return
				}
			}
		case r.Method != http.MethodPost || sse && !known:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case sse:
			stream.(chan string) <- "data: " + text + "\n\n"
		default:
			_, _ = io.WriteString(w, text)
		}
	}))
	t.Cleanup(web.Close)
	return client.Endpoint{URL: web.URL}
}

func TestARefusedRevisionIsFollowedByOlderOnes(t *testing.T) {
	for words, refuse := range map[string]byLine{
		"an error":               func(id, _, _ string) (string, error) { return rpcError(id, "das geht nicht"), nil },
		"an error, then it goes": func(id, _, _ string) (string, error) { return rpcError(id, "no"), io.EOF },
		"it goes":                func(_, _, _ string) (string, error) { return "", errors.New("zu neu") },
		"it goes, and says why":  func(_, _, version string) (string, error) { return "", errors.New("cannot do " + version) },
	} {
		for _, only := range []string{mcp.Protocol20250618, mcp.Protocol20241105} {
			server := speaksOnly(only, refuse)
			for name, endpoint := range map[string]client.Endpoint{"lines": {InProcess: server}, "http": overHTTP(t, server, false), "sse": overHTTP(t, server, true)} {
				t.Run(words+"/"+only+"/"+name, func(t *testing.T) {
					if got := webConnect(t, endpoint, nil).Info().Protocol; got != only {
						t.Errorf("got %s", got)
					}
				})
			}
		}
	}
}

func TestOlderRevisionsAreNotOfferedInVain(t *testing.T) {
	for name, c := range map[string]struct {
		opts    client.Options
		refusal string
		exit    error
		want    []string
	}{
		"all are refused": {refusal: "no key", want: []string{legacy, mcp.Protocol20250618, mcp.Protocol20250326, mcp.Protocol20241105}},
		"one is named":    {refusal: "use 2024-11-05", want: []string{legacy, mcp.Protocol20241105, mcp.Protocol20250618, mcp.Protocol20250326}},
		"one is pinned":   {opts: client.Options{Protocol: legacy}, refusal: "no key", want: []string{legacy}},
		"a crash":         {opts: client.Options{ProtocolHint: legacy}, exit: errors.New("no database"), want: []string{legacy}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var offered []string
			_, err := client.Connect(t.Context(), client.Endpoint{InProcess: speaksOnly("", func(id, _, version string) (string, error) {
				if offered = append(offered, version); c.exit != nil {
					return "", c.exit
				}
				return rpcError(id, c.refusal), nil
			})}, &c.opts)
			if err == nil || !strings.Contains(err.Error(), c.refusal) || !slices.Equal(offered, c.want) {
				t.Errorf("%s: offered %q, and got %v", name, offered, err)
			}
		})
	}
}

func TestAStartThatTimesOutSaysWhatCame(t *testing.T) {
	const answer = `{"jsonrpc":"2.0","id":1,"result":{}}`
	for sent, wanted := range map[string][]string{
		"Press \x1b[1many\a key\n":                         {"not a protocol message", "Press any  key"},
		strings.Repeat("loading\n", 1000):                  {"loading", "(and 1995 more)"},
		"Content-Length: 36\r\n\r\n" + answer:              {"Content-Length headers"},
		answer:                                             {"no newline", answer},
		"{\n  \"jsonrpc\": \"2.0\"\n}\n":                   {"several lines"},
		`{"jsonrpc":"2.0","id":"mine","result":{}}` + "\n": {"an answer to no request", `"mine"`},
		`{"jsonrpc":"2.0","method":"ready"}` + "\n":        {"notifications of its own", "ready"},
		"{\x00}\x00\n":                                     {"UTF-16"},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := client.Connect(t.Context(), client.Endpoint{InProcess: byLine(func(_, _, _ string) (string, error) { return sent, nil })}, nil)
			wantLimit(t, err, "server start")
			for _, part := range wanted {
				if !strings.Contains(err.Error(), part) {
					t.Errorf("%.40q: got %v, want %q", sent, err, part)
				}
			}
		})
	}
}

func TestWhatAChildPrintedKeepsItsSecrets(t *testing.T) {
	endpoint := childEndpoint("prints its key")
	endpoint.Env["API_KEY"] = "hunter2-hunter2"
	if _, err := client.Connect(t.Context(), endpoint, nil); err == nil || !strings.Contains(err.Error(), "usage: not [redacted]") {
		t.Errorf("got %v", err)
	}
}

func TestCookiesStayWithTheirConnection(t *testing.T) {
	webBothEras(t, func(t *testing.T, version string) {
		s := newWebServer(t, version, webHooks{"odd": func(r *webRequest) {
			r.w.Header()["Set-Cookie"] = []string{`route="a b"; Path=/`, "given=new", "elsewhere=1; Path=/other", "foreign=1; Domain=other.example", "gone=1; Max-Age=0"}
			r.reply(webDone)
		}})
		shared := client.Endpoint{URL: s.URL, Header: http.Header{"Cookie": {"given=old; kept=1"}}, HTTPClient: s.Client()}
		first, second := webConnect(t, shared, nil), webConnect(t, shared, nil)
		webWantDone(t, first, "odd")
		webWantDone(t, first, "ok")
		webWantDone(t, second, "ok")
		for i, want := range []string{`kept=1; route="a b"; given=new`, "given=old; kept=1"} {
			if got := s.served("ok")[i].Get("Cookie"); got != want {
				t.Errorf("connection %d sent %s, want %s", i, got, want)
			}
		}
	})
}

func TestCookiesAreLimited(t *testing.T) {
	for set, kept := range map[int]int{50: 50, 2000: 50} {
		s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
			for i := range set {
				r.w.Header().Add("Set-Cookie", fmt.Sprintf("c%d=1", i))
			}
			r.w.Header().Add("Set-Cookie", "huge="+strings.Repeat("x", 5000))
			r.reply(webDone)
		}})
		c := s.connect(t)
		webWantDone(t, c, "odd")
		webWantDone(t, c, "ok")
		if got := s.served("ok")[0].Get("Cookie"); strings.Count(got, "=") != kept || !strings.HasSuffix(got, fmt.Sprintf("c%d=1", set-1)) {
			t.Errorf("of %d cookies, sent %.500s", set, got)
		}
	}
}

func TestCompressedReplies(t *testing.T) {
	const limit = 64 << 10
	connect := func(coding, contentType string, status int, body func(*webRequest) string) *client.Client {
		s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
			r.w.Header().Set("Content-Encoding", coding)
			r.w.Header().Set("Content-Type", contentType)
			r.w.WriteHeader(status)
			packed := gzip.NewWriter(r.w)
			_, _ = io.WriteString(packed, body(r))
			_ = packed.Close()
		}})
		return webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{Limits: client.Limits{MessageBytes: limit}})
	}
	for contentType, form := range map[string]string{"application/json": "%s", "text/event-stream": "data: %s\n\n"} {
		padded := func(n int) func(*webRequest) string {
			return func(r *webRequest) string { return fmt.Sprintf(form, r.response(webDone+strings.Repeat(" ", n))) }
		}
		webWantDone(t, connect("gzip", contentType, http.StatusOK, padded(limit-200)), "odd")
		wantLimit(t, webWantFailure(t, connect("gzip", contentType, http.StatusOK, padded(64*limit)), "over the limit", true), "message size")
		_ = webWantFailure(t, connect("br", contentType, http.StatusOK, padded(0)), `content coding "br"`, true)
	}
	refusal := func(*webRequest) string { return "closed today" }
	_ = webWantFailure(t, connect("gzip", "text/plain", http.StatusForbidden, refusal), "closed today", false)
	_ = webWantFailure(t, connect("zstd", "text/plain", http.StatusForbidden, refusal), `content coding "zstd"`, false)
}
