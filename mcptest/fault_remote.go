package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
)

// Process is a command as a [client.StreamServer], for [Faults.Stream] to stand
// in front of. Its fields are those of [client.Endpoint].
type Process struct {
	Command    string
	Args       []string
	Env        map[string]string
	InheritEnv bool
	Dir        string
}

// Serve runs the command on the two streams. It returns when the process is gone:
// by itself, or stopped because in or ctx ended.
func (p Process) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	child, err := proc.Start(proc.Spec{Command: p.Command, Args: p.Args, Env: p.Env, InheritEnv: p.InheritEnv, Dir: p.Dir})
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	// This ends when the caller closes in, as a client does once Serve returns.
	go func() {
		if _, err := io.Copy(child.Stdin, in); err == nil {
			end()
		}
	}()
	defer context.AfterFunc(ctx, child.Stop)()
	_, _ = io.Copy(out, child.Stdout) // how the process ended says more
	child.Stop()
	if ctx.Err() != nil {
		return nil
	}
	return clientcore.WithStderr(child.Err(), child.Stderr())
}

// Proxy returns a handler that passes requests on to the server at a URL, for
// [Faults.Handler] to stand in front of. A request for "/" goes to that URL, and
// any other to its own path there. Transport may be nil.
func Proxy(server string, transport http.RoundTripper) (http.Handler, error) {
	target, err := url.Parse(server)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("mcptest: the server's URL is not of the form http://host/… or https://host/…")
	}
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			to := r.Out.URL
			if to.Path == "/" {
				to.Path, to.RawPath = target.Path, target.RawPath
				if to.RawQuery == "" {
					to.RawQuery = target.RawQuery
				}
			}
			to.Scheme, to.Host, r.Out.Host = target.Scheme, target.Host, ""
		},
		ModifyResponse: func(resp *http.Response) error {
			if resp.Request.Method == http.MethodGet && hasType(resp.Header, eventStream) {
				resp.Body = &relativeEndpoint{Closer: resp.Body, lines: bufio.NewReader(resp.Body), origin: target.Scheme + "://" + target.Host}
			}
			return nil
		},
	}, nil
}

// relativeEndpoint takes the server's origin out of the address that an HTTP+SSE
// stream announces, so that the client posts to the proxy.
type relativeEndpoint struct {
	io.Closer
	lines  *bufio.Reader
	origin string
	unread []byte
	err    error
}

func (e *relativeEndpoint) Read(p []byte) (int, error) {
	if len(e.unread) == 0 && e.err == nil {
		e.unread, e.err = e.lines.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(e.unread, []byte("data:")); ok {
			if path, ok := bytes.CutPrefix(bytes.TrimLeft(data, " "), []byte(e.origin+"/")); ok {
				e.unread = append([]byte("data: /"), path...)
			}
		}
	}
	if len(e.unread) == 0 {
		return 0, e.err
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}
