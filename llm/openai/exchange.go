package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// An exchange is the HTTPDoer beneath go-openai for one request. On the way out
// it sets the members that the library's types cannot express. On the way back
// it reports failures with their headers, bounds silence, and hands the library
// a stream in the one form that it reads correctly.
type exchange struct {
	p       *Provider
	ctx     context.Context
	cancel  context.CancelCauseFunc
	idle    *time.Timer
	members map[string]json.RawMessage // these replace the library's
	stream  *stream
}

func newExchange(ctx context.Context, p *Provider) *exchange {
	x := &exchange{p: p, members: map[string]json.RawMessage{}}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.idle = time.AfterFunc(p.opts.IdleTimeout, func() {
		limit := &mcp.LimitError{Limit: "a model's silence in milliseconds", Max: p.opts.IdleTimeout.Milliseconds()}
		x.cancel(fmt.Errorf("%w: %w", context.DeadlineExceeded, limit))
	})
	return x
}

// set sets a member of the request's body.
func (x *exchange) set(name string, v any) (err error) {
	x.members[name], err = codec.Marshal(v)
	return err
}

// Do implements go-openai's HTTPDoer.
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	body, err := x.body(req.Body)
	if err != nil {
		return nil, err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	req.URL.User = x.p.base.User
	if query := x.p.base.Query(); len(query) > 0 {
		maps.Copy(query, req.URL.Query())
		req.URL.RawQuery = query.Encode()
	}
	if x.p.opts.APIKey == "" {
		req.Header.Del("api-key")
	}
	for name, values := range x.p.opts.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}

	resp, err := x.p.opts.HTTPClient.Do(req)
	if err != nil {
		if u, ok := errors.AsType[*url.Error](err); ok {
			err = u.Err // without the URL, whose query may hold a key
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("%w: the connection closed", llm.ErrIncomplete)
		}
		return nil, err
	}
	if resp.StatusCode < 200 || resp.StatusCode > 299 {
		defer resp.Body.Close()
		return nil, x.p.statusError(resp)
	}
	x.stream = &stream{p: x.p, body: resp.Body}
	resp.Body = x.stream
	return resp, nil
}

// body joins the library's members and ours. The order is fixed, since services
// cache prompts by their bytes.
func (x *exchange) body(original io.Reader) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.NewDecoder(original).Decode(&members); err != nil {
		return nil, err
	}
	maps.Copy(members, x.members)
	body := []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		body = append(codec.AppendString(codec.AppendComma(body), name), ':')
		body = append(body, members[name]...)
	}
	return append(body, '}'), nil
}

// receive passes each event to handle, until the stream ends or handle fails.
func (x *exchange) receive(next func() ([]byte, error), handle func(event []byte) error) error {
	for {
		event, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		x.idle.Stop() // a slow consumer is not a silent service
		if err := handle(event); err != nil {
			return err
		}
		x.idle.Reset(x.p.opts.IdleTimeout)
	}
}

// explain replaces the error of a request that was ended from this side.
func (x *exchange) explain(err error) error {
	if cause := context.Cause(x.ctx); cause != nil {
		return cause
	}
	return err
}

func (x *exchange) close() {
	x.idle.Stop()
	defer x.cancel(nil)
	if x.stream == nil {
		return
	}
	if x.stream.done {
		// Reading to the end lets the connection serve the next request.
		giveUp := time.AfterFunc(50*time.Millisecond, func() { x.cancel(nil) })
		_, _ = io.CopyN(io.Discard, x.stream.body, 4096)
		giveUp.Stop()
	}
	x.stream.Close()
}

// withinOrigin returns a client that follows only the redirects that keep the
// body, and never takes the key to another origin.
func withinOrigin(base *http.Client) *http.Client {
	var client http.Client
	if base != nil {
		client = *base
	}
	own := client.CheckRedirect // it may refuse more, never allow more
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > 5 || req.Method != first.Method || req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host {
			return http.ErrUseLastResponse
		}
		if own != nil {
			return own(req, via)
		}
		return nil
	}
	return &client
}
