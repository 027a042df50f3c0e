package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
)

// Endpoint says where a server is. Set exactly one of Command, URL and InProcess.
type Endpoint struct {
	// Command starts the server as a child process, which speaks on stdio.
	Command string
	Args    []string
	// Env is added to a safe part of the host's environment, which has no API
	// keys in it, or to all of it if InheritEnv is set.
	Env        map[string]string
	InheritEnv bool
	Dir        string

	// URL is the address of an HTTP server.
	URL string
	// Transport is detected if it is empty.
	Transport Transport
	// Header is sent with every request.
	Header http.Header
	// HTTPClient makes the requests. If it is nil, the client has its own pool.
	HTTPClient *http.Client

	// InProcess is a server in this process, such as a *server.Server.
	InProcess StreamServer
}

// Transport is a way to speak MCP over HTTP.
type Transport string

// The HTTP transports.
const (
	StreamableHTTP Transport = "http"
	SSE            Transport = "sse" // the HTTP+SSE transport of 2024-11-05
)

// StreamServer serves one connection, with a message on each line, until in or
// ctx ends.
type StreamServer interface {
	Serve(ctx context.Context, in io.Reader, out io.Writer) error
}

func (e *Endpoint) check() error {
	places := 0
	for _, set := range []bool{e.Command != "", e.URL != "", e.InProcess != nil} {
		if set {
			places++
		}
	}
	if places != 1 {
		return errors.New("an endpoint needs exactly one of Command, URL and InProcess")
	}
	if e.Transport != "" && e.Transport != StreamableHTTP && e.Transport != SSE {
		return fmt.Errorf("the transport %q is neither %q nor %q", e.Transport, StreamableHTTP, SSE)
	}
	return nil
}

// open connects to e, starting over where the first way shows that another is needed.
func (c *Client) open(ctx context.Context, e *Endpoint, cfg clientcore.Config) (*clientcore.Conn, error) {
	var dial clientcore.Dialer
	switch {
	case e.URL != "":
		return c.openHTTP(ctx, e, cfg)
	case e.InProcess != nil:
		dial = clientcore.DialInProcess(e.InProcess.Serve)
	default:
		spec := proc.Spec{Command: e.Command, Args: e.Args, Env: e.Env, InheritEnv: e.InheritEnv, Dir: e.Dir, Logger: cfg.Logger}
		dial = clientcore.DialProcess(spec, func(p *proc.Process) { c.process = p })
	}
	return clientcore.OpenAnyRevision(ctx, cfg, dial, c.opts.Protocol, c.opts.ProtocolHint)
}

func (c *Client) openHTTP(ctx context.Context, e *Endpoint, cfg clientcore.Config) (*clientcore.Conn, error) {
	config := httpclient.Config{URL: e.URL, Header: e.Header, Client: e.HTTPClient, MaxMessage: cfg.Limits.MessageBytes, Logger: cfg.Logger}
	openSSE := func() (*clientcore.Conn, error) {
		return clientcore.OpenAnyRevision(ctx, cfg, func(ctx context.Context, r transport.Receiver) (transport.Conn, error) {
			ctx, cancel := clientcore.WithStartLimit(ctx, cfg.Limits.Start)
			defer cancel()
			return httpclient.DialSSE(ctx, config, r)
		}, c.opts.Protocol, revision.Newest(false).Version)
	}
	if e.Transport == SSE {
		return openSSE()
	}
	conn, err := clientcore.OpenAnyRevision(ctx, cfg, func(_ context.Context, r transport.Receiver) (transport.Conn, error) {
		return httpclient.NewStreamable(config, r)
	}, c.opts.Protocol, c.opts.ProtocolHint)
	c.streamable = err == nil
	if e.Transport == "" && mayBeSSE(err) {
		conn, sseErr := openSSE()
		if sseErr != nil {
			return nil, fmt.Errorf("%w (and as HTTP+SSE: %w)", err, sseErr)
		}
		return conn, nil
	}
	return conn, err
}

// mayBeSSE reports whether err is how an HTTP+SSE server might meet a POST.
func mayBeSSE(err error) bool {
	e, ok := errors.AsType[*transport.HTTPError](err)
	return ok && e.Status < 500 && e.Status != http.StatusUnauthorized && e.Status != http.StatusForbidden && e.Status != http.StatusTooManyRequests
}
