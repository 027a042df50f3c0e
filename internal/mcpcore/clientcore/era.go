package clientcore

import (
	"context"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// era is the seam between the revisions with a handshake and those without.
type era interface {
	revision() *revision.Revision
	// appendMeta appends the members of _meta that every request must carry.
	appendMeta(dst []byte, k *call) []byte
	// complete makes all the round trips of a call, and returns its final result.
	complete(k *call) ([]byte, error)

	// start does what has to follow a new agreement.
	start(ctx context.Context, a *agreement) error
	// watch subscribes to a resource, until life ends or unwatch is called.
	watch(ctx, life context.Context, uri string) error
	unwatch(ctx context.Context, uri string) error
	setLogLevel(ctx context.Context, level mcp.LogLevel) error
	ping(ctx context.Context) error
	rootsChanged(ctx context.Context) error
}

// Info is what a server said of itself.
type Info struct {
	Protocol     string
	Server       mcp.Implementation
	Capabilities mcp.ServerCapabilities
	Instructions string
}

// agreement is the outcome of a negotiation.
type agreement struct {
	Info
	era  era
	life context.Context // ends when another agreement replaces it
	end  context.CancelFunc
}

// Info describes the server as of the latest negotiation. It must not be changed.
func (c *Conn) Info() *Info { return &c.agreed.Load().Info }

// Revision returns the revision in force. Until there is one, a server that
// sends requests is taken for the newest that may.
func (c *Conn) Revision() *revision.Revision {
	if agreed := c.agreed.Load(); agreed != nil {
		return agreed.era.revision()
	}
	return revision.Newest(false)
}

// Ping checks that the server answers.
func (c *Conn) Ping(ctx context.Context) error { return c.agreed.Load().era.ping(ctx) }

// RootsChanged tells the server so, where the revision has such a notice.
func (c *Conn) RootsChanged(ctx context.Context) error { return c.agreed.Load().era.rootsChanged(ctx) }

// SetLogLevel asks for log messages from level up.
func (c *Conn) SetLogLevel(ctx context.Context, level mcp.LogLevel) error {
	if err := c.agreed.Load().era.setLogLevel(ctx, level); err != nil {
		return err
	}
	c.logLevel.Store(&level)
	return nil
}

// Subscribe asks to be told of changes to a resource.
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	c.mu.Lock()
	watching := c.watched[uri] != nil
	c.mu.Unlock()
	if watching {
		return nil
	}
	return c.watch(ctx, c.agreed.Load(), uri)
}

func (c *Conn) watch(ctx context.Context, a *agreement, uri string) error {
	life, stop := context.WithCancel(a.life)
	if err := a.era.watch(ctx, life, uri); err != nil {
		stop()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.watched[uri]; earlier != nil {
		earlier()
	}
	c.watched[uri] = stop
	return nil
}

// Unsubscribe undoes Subscribe.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	c.mu.Lock()
	stop := c.watched[uri]
	delete(c.watched, uri)
	c.mu.Unlock()
	if stop == nil {
		return nil
	}
	stop()
	return c.agreed.Load().era.unwatch(ctx, uri)
}
