package server_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/server"
)

func TestTheLongestIdleSessionMakesRoom(t *testing.T) {
	srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{Sessions: 3}}})
	addTool(t, srv, "quick", sayOK)
	endpoint := listen(t, srv)
	listening := visit(t, endpoint, handshake).join()
	listening.do(http.MethodGet, nil)
	recent, idlest := visit(t, endpoint, handshake).join(), visit(t, endpoint, handshake).join()
	equal(t, recent.tool("quick").next().said(), "ok")

	newcomer := visit(t, endpoint, handshake).join()
	idlest.tool("quick").refused(http.StatusNotFound, "session")
	for _, v := range []*visitor{listening, recent, newcomer} {
		equal(t, v.tool("quick").next().said(), "ok")
	}
}

// A slowClient takes a MiB in each pace, or nothing if that is zero. Like a socket,
// it fails a write whose deadline has passed.
type slowClient struct {
	*httptest.ResponseRecorder
	pace   time.Duration
	cut    chan struct{}
	expiry *time.Timer
}

func (c *slowClient) SetWriteDeadline(at time.Time) error {
	if c.expiry.Stop() && !at.IsZero() {
		c.expiry.Reset(time.Until(at))
	}
	return nil
}

func (c *slowClient) Write(data []byte) (int, error) {
	var taken <-chan time.Time
	if c.pace > 0 || len(data) < 1000 {
		taken = time.After(c.pace)
	}
	select {
	case <-taken:
		return c.ResponseRecorder.Write(data)
	case <-c.cut:
		return 0, os.ErrDeadlineExceeded
	}
}

// A bulkServer has one tool, whose result fills a little under half of its backlog.
type bulkServer struct {
	*server.Server
	speaker
	requests sync.WaitGroup
	session  string
}

const bulk = 4 << 20

func newBulkServer(t *testing.T, version string) *bulkServer {
	s := &bulkServer{speaker: speaker{version: version, caps: "{}"}}
	s.Server = newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{ResponseBytes: 2*bulk + 2000}}})
	text := strings.Repeat("x", bulk)
	addTool(t, s.Server, "bulk", func(context.Context, *server.Request) (string, error) {
		time.Sleep(time.Millisecond)
		return text, nil
	})
	if version != modern {
		hello := s.post(t.Context(), s.hello(), time.Nanosecond)
		s.requests.Wait()
		s.session = hello.Header().Get("Mcp-Session-Id")
	}
	t.Cleanup(s.requests.Wait)
	return s
}

func (s *bulkServer) post(ctx context.Context, body string, pace time.Duration) *slowClient {
	c := &slowClient{ResponseRecorder: httptest.NewRecorder(), pace: pace, cut: make(chan struct{})}
	c.expiry = time.AfterFunc(time.Hour, func() { close(c.cut) })
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/", strings.NewReader(body))
	r.Header = http.Header{"Mcp-Protocol-Version": {s.version}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"bulk"}, "Mcp-Session-Id": {s.session}}
	s.requests.Go(func() { s.Handler().ServeHTTP(c, r) })
	time.Sleep(2 * time.Millisecond)
	synctest.Wait()
	return c
}

func (s *bulkServer) call(ctx context.Context, pace time.Duration) *slowClient {
	return s.post(ctx, s.request("tools/call", `"name":"bulk"`, ""), pace)
}

func (c *slowClient) wasCut() bool {
	select {
	case <-c.cut:
		return true
	default:
		return false
	}
}

func inBothEras(t *testing.T, test func(t *testing.T, version string)) {
	eachOf(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) { test(t, version) })
	}, modern, handshake)
}

func TestAStalledReaderMakesRoom(t *testing.T) {
	inBothEras(t, func(t *testing.T, version string) {
		s := newBulkServer(t, version)
		slow, stalled := s.call(t.Context(), 900*time.Millisecond), s.call(t.Context(), 0)
		time.Sleep(1500 * time.Millisecond)
		equal(t, stalled.wasCut(), false) // nobody needs its room yet
		next := s.call(t.Context(), time.Nanosecond)
		equal(t, stalled.wasCut(), true)
		s.requests.Wait()
		equal(t, slow.Body.Len() > bulk && next.Body.Len() > bulk, true)
	})
}

func TestResponsesBeyondTheBacklogAreDropped(t *testing.T) {
	inBothEras(t, func(t *testing.T, version string) {
		s := newBulkServer(t, version)
		var clients []*slowClient
		for range 10 {
			clients = append(clients, s.call(t.Context(), 100*time.Millisecond))
		}
		s.requests.Wait()
		for i, c := range clients {
			if i < 4 { // two at once, and two that waited
				equal(t, c.Body.Len() > bulk, true)
			} else {
				contains(t, c.Body.String(), "has run", "responses under way in bytes")
			}
		}
	})
}

func TestAResponseThatNobodyFetchesMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newBulkServer(t, handshake)
		gone, leave := context.WithCancel(t.Context())
		leave()
		for range 6 {
			s.call(gone, time.Nanosecond)
			time.Sleep(2 * time.Second)
		}
		next := s.call(t.Context(), time.Nanosecond)
		s.requests.Wait()
		equal(t, next.Body.Len() > bulk, true)
	})
}
