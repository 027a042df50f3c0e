package server

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// ErrClosed is returned for a connection that comes after [Server.Shutdown] or
// [Server.Close], and is the cause of the contexts that they cancel.
var ErrClosed = servercore.ErrClosed

var errNoHandler = errors.New("the handler is nil")

// Server is an MCP server. It is safe for concurrent use, and what it serves may
// change while it runs: clients are told, once for each burst of changes.
type Server struct {
	core *servercore.Server
	http *httpserver.Handler
}

// New returns a server that has nothing to serve yet. If the options are not
// valid, every attempt to serve fails with the error of [Options.Validate].
func New(opts Options) *Server {
	core := servercore.New(opts.core())
	core.SetInstructions(opts.Instructions)
	return &Server{core: core, http: httpserver.New(core, opts.HTTP.core())}
}

// Serve serves one connection, on which each message is a line. It returns nil
// when in ends or the server is shut down, and otherwise the error of ctx or of a
// stream. If in is an [io.Closer], Serve closes it before it returns.
//
// Calls that are still running when in ends have [Limits.Linger] to finish.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return s.core.ServeStream(ctx, in, out)
}

// ServeStdio is [Server.Serve] on standard input and output. Nothing else in the
// program may write to standard output.
func (s *Server) ServeStdio(ctx context.Context) error { return s.core.ServeStdio(ctx) }

// Handler returns the server's HTTP endpoint, to be mounted at any one path. It
// serves Streamable HTTP of both eras, and HTTP+SSE for clients of 2024-11-05.
//
// With [Auth.Resource] set, mount it at "/.well-known/oauth-protected-resource/"
// too, where it serves the resource's metadata.
func (s *Server) Handler() http.Handler { return s.http }

// Shutdown drains the server: it refuses new work, ends the long-lived streams,
// and waits for the calls and tasks under way. When they are done or ctx ends, it
// does what [Server.Close] does. Call it before [http.Server.Shutdown], which
// would otherwise wait for those streams.
func (s *Server) Shutdown(ctx context.Context) error { return s.core.Shutdown(ctx) }

// Close cancels every call and task and ends every connection, without waiting.
// The server cannot be used again. The error is always nil.
func (s *Server) Close() error {
	s.core.Close()
	return nil
}

// SetInstructions replaces [Options.Instructions], for the clients that ask later.
func (s *Server) SetInstructions(text string) { s.core.SetInstructions(text) }

// SetCapabilities declares caps in place of the capabilities that follow from the
// handlers, which nil brings back. Use it to declare what will be added later, an
// extension, or less than the default. A method whose capability is not declared
// is not served. Tasks may be declared in either form. Do not change caps later.
func (s *Server) SetCapabilities(caps *mcp.ServerCapabilities) { s.core.SetCapabilities(caps) }

// Conns returns the open stream connections and protocol sessions, in no order.
func (s *Server) Conns() []*Conn {
	var conns []*Conn
	for _, c := range s.core.Conns() {
		conns = append(conns, &Conn{c})
	}
	return conns
}
