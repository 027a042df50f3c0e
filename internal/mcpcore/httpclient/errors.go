package httpclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/coding"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/internal/secret"
	"github.com/patchbay/patchbay/mcp"
)

var (
	errClosed = fmt.Errorf("%w: the connection is closed", transport.ErrDisconnected)

	htmlTitle    = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	aboutSession = regexp.MustCompile(`(?i)session|not initiali[sz]ed`)
)

// withheld reports whether err comes from a RoundTripper that vouches that its
// request did not run, such as one that lacks credentials. Such an error has a
// method NotRun() bool.
func withheld(err error) bool {
	var marked interface{ NotRun() bool }
	return errors.As(err, &marked) && marked.NotRun()
}

// unreachable describes an error of the HTTP client, without the request's URL.
func (e *endpoint) unreachable(err error) error {
	if wrapper, ok := err.(*url.Error); ok { //nolint:errorlint // only Client.Do's own wrapper may go
		err = wrapper.Err
	}
	if text := e.secrets.hide(err.Error()); text != err.Error() {
		err = &hiddenError{text: text, cause: err}
	}
	if withheld(err) {
		return err
	}
	return fmt.Errorf("%w: %w", transport.ErrDisconnected, err)
}

// broken describes why a body or a stream gave no more.
func (e *endpoint) broken(err error) error {
	switch _, overLimit := errors.AsType[*mcp.LimitError](err); {
	case overLimit, errors.As(err, new(*coding.Error)):
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: the server's stream ended early", transport.ErrDisconnected)
	}
	return e.unreachable(err)
}

// refusal describes, and closes, a response that is not what was asked for.
func (e *endpoint) refusal(resp *http.Response, s secrets) *transport.HTTPError {
	if resp.Request != nil {
		// A RoundTripper may have added credentials of its own.
		sent := resp.Request.Header.Clone()
		maps.DeleteFunc(sent, func(name string, _ []string) bool { return !secret.IsKey(name, nil) })
		s = s.withHeader(sent)
	}
	body := excerpt(resp)
	env, _ := codec.Parse(body, codec.DefaultMaxDepth) // most bodies are no message
	refusal := &transport.HTTPError{
		Status:     resp.StatusCode,
		RetryAfter: retryAfter(resp.Header),
		Err:        describe(body, s),
		ID:         codec.Int(env.ID),
	}
	if err := coding.Failure(resp); err != nil {
		refusal.Err = err
	}
	if location := resp.Header.Get("Location"); location != "" && resp.StatusCode/100 == 3 {
		target := "a malformed URL"
		if u, err := e.url.Parse(location); err == nil {
			target = s.place(u)
		}
		refusal.Err = fmt.Errorf("refused a redirect to %s: only 307 and 308 within the origin are followed, %d times at most",
			target, maxRedirects)
	}
	return refusal
}

// describe returns what a body says: a *mcp.Error if it is one, or nil if it is empty.
func describe(body []byte, s secrets) error {
	body = bytes.TrimSpace(body)
	payload := body
	if _, event, ok := bytes.Cut(body, []byte("data:")); ok && body[0] != '{' {
		payload, _, _ = bytes.Cut(event, []byte("\n")) // some servers refuse in an event stream
	}
	var reply struct{ Error *mcp.Error }
	switch {
	case len(body) == 0:
		return nil
	case json.Unmarshal(payload, &reply) == nil && reply.Error != nil && reply.Error.Code != 0:
		reply.Error.Message = s.hide(reply.Error.Message)
		if data := []byte(s.hide(string(reply.Error.Data))); json.Valid(data) {
			reply.Error.Data = data
		} else {
			reply.Error.Data = nil
		}
		return reply.Error
	case body[0] != '<':
		return errors.New(s.quote(string(body)))
	}
	if m := htmlTitle.FindSubmatch(body); m != nil {
		return fmt.Errorf("the reply is an HTML page, %q", s.quote(string(m[1])))
	}
	return errors.New("the reply is an HTML page")
}

// retryAfter reads the header in both its forms. A delay that has already
// passed counts as the shortest one, since zero means that none was named.
func retryAfter(h http.Header) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, time.Millisecond)
	}
	when, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(when.Sub(now).Round(time.Millisecond), time.Millisecond)
}

// mayHaveRun reports whether a server may have acted on a request that it
// answered so. A bare 503 is no proof that it has not: proxies also send it
// when the server behind them dies in the middle of a request.
func mayHaveRun(refusal *transport.HTTPError) bool {
	switch refusal.Status {
	case http.StatusBadRequest, http.StatusNotFound:
		// From 2026-07-28 these also carry the errors of handlers.
		rpc, ok := errors.AsType[*mcp.Error](refusal.Err)
		return ok && refusal.ID != 0 && !transport.TurnedAway(rpc, true)
	case http.StatusSeeOther:
		return true
	case http.StatusNotImplemented:
		return false
	case http.StatusServiceUnavailable:
		return refusal.RetryAfter == 0
	}
	return refusal.Status < 300 || refusal.Status >= 500
}

// sessionExpired reports whether the refusal of a request that named a session
// means that the session is gone. The protocol says 404; many servers say 400.
func sessionExpired(refusal *transport.HTTPError) bool {
	rpc, isRPC := errors.AsType[*mcp.Error](refusal.Err)
	switch refusal.Status {
	case http.StatusNotFound:
		return !isRPC || rpc.Code != mcp.CodeMethodNotFound || aboutSession.MatchString(rpc.Message)
	case http.StatusBadRequest:
		return !isRPC || aboutSession.MatchString(rpc.Message)
	}
	return false
}
