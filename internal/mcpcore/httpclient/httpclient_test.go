package httpclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/internal/mcpcore/person"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// What real servers do is tested through package client. These tests are for
// what needs a fake clock or a fake RoundTripper.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type ending struct {
	err        error
	mayHaveRun bool
}

// recorder takes every message for an answer.
type recorder struct {
	ended  chan ending
	paused chan int64
}

func newRecorder() recorder { return recorder{make(chan ending, 8), make(chan int64, 8)} }

func (r recorder) Receive([]byte, bool, transport.Source) bool { r.ended <- ending{}; return true }
func (r recorder) Failed(_ int64, err error, ran bool)         { r.ended <- ending{err, ran} }
func (r recorder) Closed(err error)                            { r.ended <- ending{err: err} }
func (recorder) Listening(error) <-chan struct{}               { return nil }
func (r recorder) Pause(id int64) func()                       { r.paused <- id; return func() {} }

func (f roundTrip) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func respond(status int, body string, name, value string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: http.Header{name: {value}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func open(t *testing.T, serve roundTrip) (transport.Conn, recorder) {
	recv := newRecorder()
	conn, err := NewStreamable(Config{URL: "http://server.invalid", Client: &http.Client{Transport: serve}}, recv)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn, recv
}

func send(ctx context.Context, conn transport.Conn, id int64, method string) {
	_ = conn.Send(ctx, &transport.Message{Data: []byte(method), ID: id, Method: method, Revision: revision.Newest(false)})
}

func TestRetryAfter(t *testing.T) {
	for _, test := range []struct {
		value            string
		deadline, waited time.Duration
	}{
		{"2", time.Hour, 4 * time.Second},
		{"3", time.Hour, 3 * time.Second},
		{"Sat, 01 Jan 2000 00:00:04 GMT", time.Hour, 4*time.Second + time.Millisecond},
		{"2", time.Second, 0},
		{"60", time.Hour, 0},
		{"soon", time.Hour, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn, recv := open(t, func(*http.Request) (*http.Response, error) { return respond(429, "", "Retry-After", test.value) })
			ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
			defer cancel()
			start := time.Now()
			send(ctx, conn, 1, "tools/call")
			if got := <-recv.ended; got.err == nil || got.mayHaveRun || time.Since(start) != test.waited {
				t.Errorf("%+v: %+v after %v", test, got, time.Since(start))
			}
		})
	}
}

func TestResumeWaitsAsToldAndGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, recv := open(t, func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return nil, errors.New("down")
			}
			return respond(200, "id: 1\nretry: 700\n\n", "Content-Type", eventStream)
		})
		start := time.Now()
		send(t.Context(), conn, 1, "tools/call")
		got := <-recv.ended
		if !errors.Is(got.err, transport.ErrDisconnected) || !got.mayHaveRun || time.Since(start) != maxResumes*700*time.Millisecond {
			t.Errorf("%+v after %v", got, time.Since(start))
		}
	})
}

func TestNothingOvertakesTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		order := make(chan string, 100)
		conn, recv := open(t, func(req *http.Request) (*http.Response, error) {
			what := req.Method
			if req.Body != nil {
				body, _ := io.ReadAll(req.Body)
				what = string(body)
			}
			time.Sleep(map[string]time.Duration{mcp.NotifyInitialized: time.Second, "GET": listenWait / 2}[what])
			order <- what
			return respond(200, "{}", "Content-Type", jsonType)
		})
		send(t.Context(), conn, 0, mcp.NotifyInitialized)
		send(t.Context(), conn, 1, "tools/list")
		<-recv.ended
		if got := <-order + " " + <-order + " " + <-order; got != "notifications/initialized GET tools/list" {
			t.Errorf("order: %s", got)
		}
	})
}

func TestNoticesKeepTheirOrderUnlessOneStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		order := make(chan string, 4)
		conn, _ := open(t, func(req *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(req.Body)
			time.Sleep(map[string]time.Duration{"slow": orderWait / 2, "stalled": 2 * orderWait}[string(body)])
			order <- string(body)
			return respond(202, "", "Content-Type", jsonType)
		})
		for _, method := range []string{"slow", "a", "stalled", "b"} {
			send(t.Context(), conn, 0, method)
		}
		if got := <-order + " " + <-order + " " + <-order + " " + <-order; got != "slow a b stalled" {
			t.Errorf("order: %s", got)
		}
	})
}

func TestGETStreamBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan struct{}, 1000)
		conn, _ := open(t, func(*http.Request) (*http.Response, error) {
			requests <- struct{}{}
			return respond(200, "", "Content-Type", eventStream)
		})
		send(t.Context(), conn, 0, mcp.NotifyInitialized)
		time.Sleep(5 * time.Minute)
		if n := len(requests); n < 10 || n > 25 {
			t.Errorf("%d requests in five minutes", n)
		}
	})
}

func TestStalledNoticesPushBackAndDoNotHoldUpClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan struct{}, pendingNotices)
		conn, _ := open(t, func(req *http.Request) (*http.Response, error) {
			requests <- struct{}{}
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
		for range pendingNotices {
			send(t.Context(), conn, 0, "notifications/cancelled")
		}
		time.Sleep(2 * orderWait)
		if conn.Full() == nil || len(requests) != parallelNotices {
			t.Errorf("full: %v; %d on the wire", conn.Full() != nil, len(requests))
		}
		start := time.Now()
		_ = conn.Close()
		if err := conn.Send(t.Context(), &transport.Message{ID: 1}); time.Since(start) != closeTime || !errors.Is(err, transport.ErrDisconnected) {
			t.Errorf("closed in %v; then Send gave %v", time.Since(start), err)
		}
	})
}

func TestOwnCancellationIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, recv := open(t, func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
		send(t.Context(), conn, 1, "tools/call")
		send(t.Context(), conn, 2, "tools/call")
		synctest.Wait()
		conn.Abandon(1)
		if _ = conn.Close(); len(recv.ended) != 0 {
			t.Errorf("reported %+v", <-recv.ended)
		}
	})
}

type needsLogin struct{}

func (needsLogin) Error() string { return "login required" }
func (needsLogin) NotRun() bool  { return true }

func TestForeignRoundTripper(t *testing.T) {
	for name, test := range map[string]struct {
		fail                     func() error
		mayHaveRun, disconnected bool
	}{
		"says nothing": {func() error { return io.ErrClosedPipe }, true, true},
		"vouches":      {func() error { return needsLogin{} }, false, false},
		"panics":       {func() error { panic("oops") }, true, false},
	} {
		conn, recv := open(t, func(req *http.Request) (*http.Response, error) {
			person.Wait(req.Context())()
			return nil, test.fail()
		})
		send(t.Context(), conn, 7, "tools/call")
		got := <-recv.ended
		if got.err == nil || got.mayHaveRun != test.mayHaveRun || errors.Is(got.err, transport.ErrDisconnected) != test.disconnected {
			t.Errorf("%s: %+v", name, got)
		}
		if len(recv.paused) != 1 {
			t.Errorf("%s: could not stop the clocks", name)
		}
	}
}

// BenchmarkPost compares a request with the same POST on bare net/http.
func BenchmarkPost(b *testing.B) {
	body := []byte(`{"jsonrpc":"2.0","id":1,"result":{}}`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	b.Run("bare", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			resp, err := server.Client().Post(server.URL, jsonType, bytes.NewReader(body))
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.ReadAll(resp.Body)
			_ = resp.Body.Close()
		}
	})
	b.Run("streamable", func(b *testing.B) {
		b.ReportAllocs()
		recv := newRecorder()
		conn, _ := NewStreamable(Config{URL: server.URL}, recv)
		defer conn.Close()
		m := &transport.Message{Data: body, Method: "tools/call", Name: "echo", Revision: revision.Newest(true)}
		for b.Loop() {
			m.ID++
			if err := errors.Join(conn.Send(b.Context(), m), (<-recv.ended).err); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestRequestsThatCloseMayCutOffShareNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alone := make(chan bool, 8)
		conn, _ := open(t, func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet {
				alone <- req.Close
			}
			return respond(202, "", "Content-Type", jsonType)
		})
		conn.(*streamable).offered = "session"
		send(t.Context(), conn, 0, mcp.NotifyInitialized)
		send(t.Context(), conn, 0, mcp.NotifyCancelled)
		_ = conn.Close()
		if initialized, cancelled, deleted := <-alone, <-alone, <-alone; initialized || !cancelled || !deleted {
			t.Errorf("Close is %t for a notice, %t for a cancellation and %t for DELETE", initialized, cancelled, deleted)
		}
	})
}
