package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

func TestHTTPCallsSurviveABadGETStream(t *testing.T) {
	for name, get := range map[string]func(*webRequest){
		"404":     func(r *webRequest) { r.w.WriteHeader(http.StatusNotFound) },
		"405":     func(r *webRequest) { r.w.WriteHeader(http.StatusMethodNotAllowed) },
		"406":     func(r *webRequest) { r.w.WriteHeader(http.StatusNotAcceptable) },
		"500":     func(r *webRequest) { r.w.WriteHeader(http.StatusInternalServerError) },
		"a page":  func(r *webRequest) { r.write("text/html", "<p>") },
		"garbage": func(r *webRequest) { r.stream("data: {oops\n\n") },
		"stalls":  (*webRequest).stall,
	} {
		t.Run(name, func(t *testing.T) {
			asked := make(chan struct{}, 100)
			s := newWebServer(t, webHandshake, webHooks{"GET": func(r *webRequest) { asked <- struct{}{}; get(r) }})
			c := s.connect(t)
			webAwait(t, asked)
			if webWantDone(t, c, "ok"); len(s.served("initialize")) != 1 {
				t.Error("the session was given up")
			}
		})
	}
}

func TestHTTPALostMessageOnTheGETStreamEndsNoCall(t *testing.T) {
	t.Parallel()
	inFlight := make(chan struct{})
	s := newWebServer(t, webHandshake, webHooks{
		"GET": func(r *webRequest) {
			r.stream(": open\n\n")
			<-inFlight
			r.stream(`data: {"jsonrpc":"2.0","method":"notifications/c` + "\n\n")
			r.stream(`data: {"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"bad JSON"}}` + "\n\n")
			r.stall()
		},
		"odd": func(r *webRequest) { close(inFlight); r.stall() },
	})
	// A call that might have lost its answer is given one second.
	if r := s.connect(t).Call(t.Context(), "odd", nil, client.WithTimeout(2*time.Second)); !errors.Is(r.Err, context.DeadlineExceeded) {
		t.Errorf("the call did not get its time: %v", r.Err)
	}
}

func TestHTTPGETStreamIsReopened(t *testing.T) {
	answered := make(chan string, 1)
	s := newWebServer(t, webHandshake, webHooks{
		"GET": func(r *webRequest) {
			if r.http.Header.Get("Last-Event-Id") != "g1" {
				r.stream("id: g1\nretry: 1\ndata:\n\n")
				return
			}
			r.stream(`data: {"jsonrpc":"2.0","id":"asked","method":"ping"}` + "\n\n")
			r.stall()
		},
		"POST": func(r *webRequest) { answered <- string(r.ID) },
	})
	s.connect(t)
	if id := webAwait(t, answered); id != `"asked"` {
		t.Errorf("answered %s", id)
	}
}

func TestHTTPIdleClientFollowsARedeploy(t *testing.T) {
	t.Parallel()
	listening, redeployed := make(chan string, 2), make(chan struct{})
	s := newWebServer(t, webHandshake, webHooks{"GET": func(r *webRequest) {
		r.stream(":\n\n")
		session := r.http.Header.Get("Mcp-Session-Id")
		if listening <- session; session == "session-0" {
			<-redeployed
			return
		}
		r.stall()
	}})
	s.connect(t)
	webAwait(t, listening)
	s.deploy.Add(1)
	close(redeployed)
	if session := webAwait(t, listening); session != "session-1" {
		t.Errorf("listens in %s", session)
	}
}

func TestHTTPAnAnswerGoesToTheSessionThatAsked(t *testing.T) {
	begun, renewed, answers := make(chan struct{}), make(chan struct{}), make(chan string, 2)
	ask := func(r *webRequest) { // each session numbers its questions from 1
		r.stream(fmt.Sprintf(`data: {"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"message":%q,`+
			`"requestedSchema":{"type":"object","properties":{"asker":{"type":"string"}}}}}`+"\n\n", r.http.Header.Get("Mcp-Session-Id")))
		r.stall()
	}
	note := func(r *webRequest) {
		answers <- r.http.Header.Get("Mcp-Session-Id") + " gets the answer for " + r.Result.Content.Asker
	}
	s := newWebServer(t, webHandshake, webHooks{
		"odd":  func(r *webRequest) { close(begun); <-renewed; ask(r) },
		"ok":   func(r *webRequest) { close(renewed); ask(r) },
		"POST": note,
	})
	s.expired = func(r *webRequest) {
		if r.w.WriteHeader(http.StatusNotFound); r.Method == http.MethodPost {
			note(r)
		}
	}
	var open atomic.Int32
	both := make(chan struct{})
	form := func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
		if open.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
		case <-ctx.Done():
		}
		return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{"asker": form.Message}}, nil
	}
	c := webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: form}}})
	c.Start(t.Context(), "odd", nil)
	webAwait(t, begun)
	s.deploy.Add(1)
	c.Start(t.Context(), "ok", nil)
	got := []string{webAwait(t, answers), webAwait(t, answers)}
	if slices.Sort(got); !slices.Equal(got, []string{"session-0 gets the answer for session-0", "session-1 gets the answer for session-1"}) {
		t.Errorf("%q", got)
	}
}

func TestHTTPWholeEventGrammar(t *testing.T) {
	webBothEras(t, func(t *testing.T, version string) {
		s := newWebServer(t, version, webHooks{"odd": func(r *webRequest) {
			stream := "\ufeff: hello\r\n\r\ndata:\r\n\r\nevent: ping\rdata: not JSON\r\revent: message\r\ndata:" +
				strings.ReplaceAll(r.response(webDone), ",", ",\r\n: aside\r\ndata: ") + "\r\n\r\n"
			for i := range len(stream) {
				r.stream(stream[i : i+1])
			}
			r.stall() // the answer must not wait for the end of its stream
		}})
		webWantDone(t, s.connect(t), "odd")
	})
}

func TestHTTPMessageLimit(t *testing.T) {
	const limit = 4 << 20
	for name, send := range map[string]func(r *webRequest, message string){
		"with a length": func(r *webRequest, m string) {
			r.w.Header().Set("Content-Length", fmt.Sprint(len(m)))
			r.write("application/json", m)
		},
		"chunked":  func(r *webRequest, m string) { r.write("application/json", m) },
		"an event": func(r *webRequest, m string) { r.stream("id: 1\n\ndata: " + m + "\n\n") },
	} {
		t.Run(name, func(t *testing.T) {
			sized := func(n int) func(*webRequest) {
				return func(r *webRequest) {
					m := r.response(webDone)
					send(r, "{"+strings.Repeat(" ", n-len(m))+m[1:])
				}
			}
			s := newWebServer(t, webHandshake, webHooks{"ok": sized(limit), "odd": sized(limit + 1)})
			c := webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{Limits: client.Limits{MessageBytes: limit}})
			if over, ok := errors.AsType[*mcp.LimitError](webWantFailure(t, c, "message size", true)); !ok || over.Max != limit {
				t.Errorf("got %v", over)
			}
			webWantDone(t, c, "ok")
		})
	}
}

func TestHTTPResumesAStream(t *testing.T) {
	var answer atomic.Value
	hooks := webHooks{
		"odd": func(r *webRequest) {
			answer.Store(r.response(webDone))
			r.stream("id: e1\nretry: 1\ndata:\n\nid: unfinished\ndata: {")
		},
		"GET": func(r *webRequest) {
			switch r.http.Header.Get("Last-Event-Id") {
			case "e1":
				r.stream("id: e2\ndata:\n\n")
			case "e2":
				r.stream("id: e3\ndata: " + answer.Load().(string) + "\n\n")
			default:
				r.w.WriteHeader(http.StatusMethodNotAllowed)
			}
		},
	}
	s := newWebServer(t, webHandshake, hooks)
	if webWantDone(t, s.connect(t), "odd"); len(s.served("odd")) != 1 {
		t.Error("the call was sent again")
	}

	s = newWebServer(t, webModern, hooks)
	if _ = webWantFailure(t, s.connect(t), "ended early", true); len(s.served("GET")) != 0 {
		t.Error("a stream was resumed in a revision that has no such thing")
	}

	s = newWebServer(t, webHandshake, webHooks{"odd": hooks["odd"], "GET": func(r *webRequest) { r.w.WriteHeader(http.StatusNotFound) }})
	if _ = webWantFailure(t, s.connect(t), "could not be resumed", true); len(s.served("odd")) != 1 {
		t.Error("a call that had run was sent again when its session was gone")
	}
}

func TestHTTPCancel(t *testing.T) {
	webBothEras(t, func(t *testing.T, version string) {
		started, closed := make(chan struct{}), make(chan struct{})
		s := newWebServer(t, version, webHooks{"odd": func(r *webRequest) {
			close(started)
			r.stall()
			close(closed)
		}})
		c := s.connect(t)
		handle := c.Start(webContext(t), "odd", nil)
		webAwait(t, started)
		handle.Cancel("enough")
		if r := handle.Wait(webContext(t)); r.Outcome != client.Canceled {
			t.Errorf("got %v, %v", r.Outcome, r.Err)
		}
		webAwait(t, closed)
		webWantDone(t, c, "ok")
		_ = c.Close()
		if n := len(s.served("notifications/cancelled")); (n == 1) == (version == webModern) {
			t.Errorf("%d notices of cancellation", n)
		}
	})
}

// newSSEServer starts a server of the HTTP+SSE transport that tells its clients
// to post to endpoint. Calling "odd" ends its stream, and "large" sends 64 KiB on it.
func newSSEServer(t *testing.T, endpoint string) *webServer {
	events := make(chan string, 16)
	return newWebServer(t, "", webHooks{"*": func(r *webRequest) {
		switch {
		case r.Method == http.MethodGet:
			r.stream(": hello\n\nevent: endpoint\ndata: " + endpoint + "\n\n")
			for {
				select {
				case event := <-events:
					if event == "" {
						return
					}
					r.stream("event: message\ndata: " + event + "\n\n")
				case <-r.http.Context().Done():
					return
				}
			}
		case r.http.RequestURI != endpoint:
			r.w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case r.Params.Name == "odd":
			events <- ""
		case r.Params.Name == "large":
			events <- strings.Repeat("x", 1<<16)
		case r.Method == mcp.MethodInitialize:
			events <- r.response(webInitialized(mcp.Protocol20241105))
		case r.Method == "tools/list":
			events <- r.response(`{"tools":[{"name":"ok","inputSchema":{}},{"name":"odd","inputSchema":{}},{"name":"large","inputSchema":{}}]}`)
		case r.ID != nil:
			events <- r.response(webDone)
		}
		r.w.WriteHeader(http.StatusAccepted)
	}})
}

func TestHTTPWithSSE(t *testing.T) {
	for _, transport := range []client.Transport{"", client.SSE} {
		s := newSSEServer(t, "/messages?session=1")
		c := webConnect(t, client.Endpoint{URL: s.URL + "/sse", Transport: transport}, nil)
		webWantDone(t, c, "ok")
		_ = webWantFailure(t, c, "ended early", true)
		if webAwait(t, c.Done()); !errors.Is(c.Err(), client.ErrDisconnected) {
			t.Errorf("the connection ended with %v", c.Err())
		}
	}
	s := newSSEServer(t, "/messages")
	if _, err := client.Connect(webContext(t), client.Endpoint{URL: s.URL, Transport: client.StreamableHTTP}, nil); err == nil {
		t.Error("fell back from a transport that was pinned")
	}
}

// A Session reconnects, and sends again what never left, only for ErrDisconnected.
func TestHTTPWithSSEEndsAsDisconnectedOverTheSizeLimit(t *testing.T) {
	s := newSSEServer(t, "/messages")
	c := webConnect(t, client.Endpoint{URL: s.URL, Transport: client.SSE}, &client.Options{Limits: client.Limits{MessageBytes: 4096}})
	if _, limited := errors.AsType[*mcp.LimitError](c.Call(webContext(t), "large", nil).Err); !limited {
		t.Error("the error does not name the limit")
	}
	if r := c.Call(webContext(t), "ok", nil); !errors.Is(r.Err, client.ErrDisconnected) || r.MayHaveRun {
		t.Errorf("the next call got %+v", r)
	}
}

func TestHTTPWithSSERefusesAForeignEndpoint(t *testing.T) {
	other := newWebServer(t, webModern, nil)
	s := newSSEServer(t, other.URL+"/messages")
	_, err := client.Connect(webContext(t), client.Endpoint{URL: s.URL, Transport: client.SSE}, nil)
	if !strings.Contains(fmt.Sprint(err), other.URL) || other.accepted.Load() != 0 {
		t.Errorf("got %v", err)
	}
}

func TestHTTPReadsABatch(t *testing.T) {
	for name, send := range map[string]func(r *webRequest, batch string){
		"as the body": func(r *webRequest, batch string) { r.write("application/json", batch) },
		"as an event": func(r *webRequest, batch string) { r.stream("data: " + batch + "\n\n") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newWebServer(t, mcp.Protocol20250326, webHooks{"odd": func(r *webRequest) {
				send(r, fmt.Sprintf(`[{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":7}},%s]`, r.ID, r.response(webDone)))
			}}).connect(t)
			var progress float64
			r := c.Call(webContext(t), "odd", nil, client.WithProgress(func(p mcp.Progress) { progress = p.Progress }))
			if r.Text() != "done" || progress != 7 {
				t.Errorf("got %+v after progress %v", r, progress)
			}
		})
	}
}
