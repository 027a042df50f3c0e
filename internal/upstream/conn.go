package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

// A Conn is one connection to a server, and what has been seen of it.
type Conn struct {
	*client.Client
	Core *clientcore.Conn

	used     atomic.Bool           // it has been lent to a request
	answered atomic.Bool           // it has answered one, and has not been in doubt since
	failing  atomic.Bool           // a request has failed to get through since the last answer
	suspect  signal                // a request has timed out
	hung     atomic.Pointer[error] // why it was given up, if for silence
}

func newConn(c *client.Client) *Conn {
	return &Conn{Client: c, Core: clientcore.Of(c), suspect: newSignal()}
}

func (c *Conn) alive() bool { return c != nil && !ready(c.Done()) }

// checkAlive returns an error if the server sends neither an answer nor progress
// for the limit, although it is pinged. Many servers do one thing at a time, so it
// also waits out the requests that were ahead of its ping: their callers may have
// allowed them longer.
func (c *Conn) checkAlive(ctx context.Context, server string, limit time.Duration) error {
	if limit < 0 {
		return nil
	}
	defer ready(c.suspect)
	for mark, began := c.Core.Mark(), time.Now(); ; {
		pinging, cancel := context.WithTimeout(ctx, limit-time.Since(began)%limit)
		err := c.Ping(pinging)
		cancel()
		heard, waiting := c.Core.Since(mark)
		if heard || !errors.Is(err, context.DeadlineExceeded) {
			return nil // a refusal is an answer too
		}
		if !waiting && time.Since(began) >= limit {
			break
		}
	}
	err := fmt.Errorf("server %q: %w: it hangs: %w", server, client.ErrDisconnected,
		&mcp.LimitError{Limit: "silence after a ping in milliseconds", Max: limit.Milliseconds()})
	c.hung.Store(&err)
	return err
}
