package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/patchbay/patchbay/internal/coding"
	"github.com/patchbay/patchbay/mcp"
)

const (
	maxDocument  = 1 << 20
	maxRedirects = 5
)

// fetch makes one OAuth request and returns the status and body of the reply.
func (c *Client) fetch(ctx context.Context, method, url string, header http.Header, body io.Reader) (int, []byte, error) {
	ctx, cancel := within(ctx, c.opts.Timeout, "Timeout")
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, nil, err
	}
	if header != nil {
		req.Header = header
	}
	req.Header.Set("Accept", "application/json")
	resp, err := c.oauth.Do(req)
	if err != nil {
		return 0, nil, err
	}
	data, err := readDocument(resp)
	return resp.StatusCode, data, err
}

// readDocument reads and closes the body of a reply.
func readDocument(resp *http.Response) ([]byte, error) {
	coding.Decode(resp)
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if err == nil && len(data) > maxDocument {
		err = &mcp.LimitError{Limit: "OAuth document size in bytes", Max: maxDocument}
	}
	return data, err
}

// boundedReplies fails a request whose reply is over the limit, which package
// oauth2 would cut off without a word.
type boundedReplies struct{ base http.RoundTripper }

func (b boundedReplies) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	data, err := readDocument(resp)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return resp, nil
}

// checkRedirect lets public documents move, but keeps a request that carries
// secrets within its origin.
func (c *Client) checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return &mcp.LimitError{Limit: "OAuth redirects", Max: maxRedirects}
	}
	if first := via[0]; first.Method != http.MethodGet && (req.Method != first.Method || origin(req.URL) != origin(first.URL)) {
		return fmt.Errorf("refusing a redirect to %q", shorten(canonical(req.URL)))
	}
	if err := c.checkEndpoint(req.URL.String()); err != nil {
		return err
	}
	if c.base.CheckRedirect != nil {
		return c.base.CheckRedirect(req, via)
	}
	return nil
}

// within bounds ctx with a cause that names the option which sets the bound.
func within(ctx context.Context, d time.Duration, option string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, fmt.Errorf("no answer within %v (auth.Options.%s): %w", d, option, context.DeadlineExceeded))
}

// detached returns a context for work that several requests share: it has the
// values of the one that came first, but neither its end nor its HTTP trace.
func detached(ctx context.Context) context.Context { return untraced{context.WithoutCancel(ctx)} }

type untraced struct{ context.Context }

func (u untraced) Value(key any) any {
	v := u.Context.Value(key)
	if _, ok := v.(*httptrace.ClientTrace); ok {
		return nil
	}
	return v
}

// contained runs f, which calls the user's code, and turns a panic into an error.
func contained(f func() (*grant, error)) (g *grant, err error) {
	defer func() {
		if p := recover(); p != nil {
			g, err = nil, errors.New(shorten(fmt.Sprint("panic: ", p)))
		}
	}()
	return f()
}
