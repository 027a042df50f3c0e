package gateway

import (
	"context"
	"errors"
	"io"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
)

// ServeStdio is [Gateway.Serve] on standard input and output. Nothing else in the
// program may write to standard output.
func (g *Gateway) ServeStdio(ctx context.Context) error {
	return g.serveSolo(ctx, func(srv *servercore.Server) error { return srv.ServeStdio(ctx) })
}

// Serve serves one client, which acts as the operator in a Session of its own. It
// fails if a required server does, and is otherwise like [server.Server.Serve].
func (g *Gateway) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return g.serveSolo(ctx, func(srv *servercore.Server) error { return srv.ServeStream(ctx, in, out) })
}

func (g *Gateway) serveSolo(ctx context.Context, serve func(*servercore.Server) error) error {
	d, err := g.desks.openSolo(ctx)
	if err != nil {
		return err
	}
	defer d.session.Close()
	if err = serve(d.server); errors.Is(err, servercore.ErrClosed) {
		return nil // it was shut down while the upstreams started
	}
	return err
}
