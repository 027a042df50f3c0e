package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/coding"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/mcp"
)

const (
	jsonType    = "application/json"
	eventStream = "text/event-stream"

	maxRedirects = 5
	// lingerTime is how long a body that is no longer needed may take to end.
	// Reading it to its end is what keeps the connection for the next request.
	lingerTime = 500 * time.Millisecond
	// excerptBytes is how much is read of a body that is not an answer.
	excerptBytes = 64 << 10
)

// do makes a request and follows 307 and 308 within the origin. Any other
// redirect is returned as it came, so nothing is ever sent to its target.
func (e *endpoint) do(ctx context.Context, send roundTrip, method string, u *url.URL, h http.Header, body []byte) (*http.Response, error) {
	for hops := 0; ; hops++ {
		req := http.Request{Method: method, URL: u, Host: e.host, Header: h, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
		req.Close = slices.Contains(h["Connection"], "close")
		if e.ownJar {
			req.Header = h.Clone() // the jar adds to it
		} else {
			req.Header = e.cookies.add(u, h)
		}
		if body != nil {
			// Only for this very type does net/http send head and body in one write.
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			req.Body, _ = req.GetBody()
			req.ContentLength = int64(len(body))
		}
		resp, err := contained(send, req.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if resp.Body == nil {
			resp.Body = http.NoBody
		}
		if !e.ownJar {
			e.cookies.keep(u, resp)
		}
		coding.Decode(resp)
		if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
			return resp, nil
		}
		location := resp.Header.Get("Location")
		next, err := u.Parse(location)
		if location == "" || err != nil || !sameOrigin(next, e.url) || hops == maxRedirects {
			return resp, nil
		}
		excerpt(resp)
		u, next.User = next, nil
	}
}

// parting marks a request that Close may cut off, so that its connection is not
// used again. net/http hands on the connection of a response without a body before
// it returns that response, and a cancellation just then would fail the next
// request on it, which may be another user's.
func parting(h http.Header) http.Header {
	h.Set("Connection", "close")
	return h
}

// contained makes a request whose RoundTripper, which may be a user's, can panic.
func contained(send roundTrip, req *http.Request) (resp *http.Response, err error) {
	if req.Method == http.MethodPost {
		return send(req) // post.Run has more to undo after a panic
	}
	defer contain.Recover(&err)
	if resp, err = send(req); err == nil && resp.Body != nil {
		resp.Body = containedBody{resp.Body}
	}
	return resp, err
}

type containedBody struct{ body io.ReadCloser }

func (b containedBody) Read(p []byte) (_ int, err error) {
	defer contain.Recover(&err)
	return b.body.Read(p)
}

func (b containedBody) Close() (err error) {
	defer contain.Recover(&err)
	return b.body.Close()
}

func sameOrigin(a, b *url.URL) bool {
	port := "80"
	if a.Scheme == "https" {
		port = "443"
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) &&
		cmp.Or(a.Port(), port) == cmp.Or(b.Port(), port)
}

func hasType(resp *http.Response, mediaType string) bool {
	got, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(got), mediaType)
}

// readBody reads and closes a body that should be one message.
func (e *endpoint) readBody(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	limit := int64(e.max)
	if resp.ContentLength > 0 && resp.ContentLength <= limit {
		data := make([]byte, resp.ContentLength)
		_, err := io.ReadFull(resp.Body, data)
		return data, err
	}
	if resp.ContentLength <= 0 {
		data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
		if err != nil || len(data) <= e.max {
			return data, err
		}
	}
	return nil, &mcp.LimitError{Limit: "message size in bytes", Max: limit}
}

// excerpt returns the start of a body and closes it, without waiting long.
func excerpt(resp *http.Response) []byte {
	defer resp.Body.Close()
	if resp.Body == http.NoBody {
		return nil
	}
	defer time.AfterFunc(lingerTime, func() { _ = resp.Body.Close() }).Stop()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, excerptBytes))
	return data
}

// sleep waits for d and reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
