package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// An Exchange is the HTTP of one attempt. It reports failures with their
// headers, and bounds the service's silence and the size of its answer.
type Exchange struct {
	// Done is set once the service has said that the answer is whole.
	Done bool

	service *Service
	ctx     context.Context
	cancel  context.CancelCauseFunc
	idle    *time.Timer
	body    io.ReadCloser // of the response
	sent    []byte
	refused *refusedRequest
}

// A refusedRequest is one that is not worth sending again as it was.
type refusedRequest struct {
	body []byte
	err  error
}

func newExchange(ctx context.Context, s *Service, refused *refusedRequest) *Exchange {
	x := &Exchange{service: s, refused: refused}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.idle = time.AfterFunc(s.IdleTimeout, func() {
		limit := &mcp.LimitError{Limit: "a model's silence in milliseconds", Max: s.IdleTimeout.Milliseconds()}
		x.cancel(fmt.Errorf("%w: %w", context.DeadlineExceeded, limit))
	})
	return x
}

// Context returns the context for the attempt's requests.
func (x *Exchange) Context() context.Context { return x.ctx }

// Post sends a JSON body. If it succeeds, [Exchange.Receive] reads the reply.
func (x *Exchange) Post(address string, header http.Header, body []byte) error {
	if x.sent = body; x.refused != nil && bytes.Equal(body, x.refused.body) {
		return x.refused.err // the quirk has changed nothing
	}
	req, err := http.NewRequestWithContext(x.ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	x.body, err = x.service.send(req)
	return err
}

// Get returns the JSON at an address of the service, or nil if it has none.
func (x *Exchange) Get(address string, header http.Header) []byte {
	ctx, cancel := context.WithTimeout(x.ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil
	}
	req.Header = header
	body, err := x.service.send(req)
	if err != nil {
		return nil
	}
	defer body.Close()
	if reply, err := io.ReadAll(io.LimitReader(body, 1<<20)); err == nil && valid(reply) {
		return reply
	}
	return nil
}

// send adds what the user wants in every request, and returns the body of a success.
func (s *Service) send(req *http.Request) (io.ReadCloser, error) {
	req.URL.User = s.Base.User
	if query := s.Base.Query(); len(query) > 0 {
		maps.Copy(query, req.URL.Query())
		req.URL.RawQuery = query.Encode()
	}
	for name, values := range s.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	resp, err := s.HTTPClient.Do(req)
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
		return nil, s.statusError(resp)
	}
	return resp.Body, nil
}

// explain replaces the error of a request that was ended from this side.
func (x *Exchange) explain(err error) error {
	if cause := context.Cause(x.ctx); cause != nil {
		return cause
	}
	return err
}

func (x *Exchange) close() {
	x.idle.Stop()
	defer x.cancel(nil)
	if x.body == nil {
		return
	}
	if x.Done {
		// Reading to the end lets the connection serve the next request.
		giveUp := time.AfterFunc(50*time.Millisecond, func() { x.cancel(nil) })
		_, _ = io.CopyN(io.Discard, x.body, 4096)
		giveUp.Stop()
	}
	x.body.Close()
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
