package clientcore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/transport"
)

// renewal is a negotiation that replaces an agreement which the server forgot.
type renewal struct {
	stale *agreement
	done  chan struct{}
	err   error
}

// renewing marks the context of a renewal, whose requests must not wait for one.
type renewing struct{}

// renew returns the renewal of stale, which all who need it share.
func (c *Conn) renew(stale *agreement) *renewal {
	c.mu.Lock()
	r := c.renewal
	fresh := r == nil || r.stale != stale && c.agreed.Load() == stale
	if fresh {
		r = &renewal{stale: stale, done: make(chan struct{})}
		c.renewal = r
	}
	c.mu.Unlock()
	if fresh {
		c.Go(func() {
			defer close(r.done)
			if r.err = c.reopen(stale); r.err != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.renewal = nil
			}
		})
	}
	return r
}

// reopen negotiates again, and restores what the server had been told.
func (c *Conn) reopen(stale *agreement) error {
	if c.agreed.Load() != stale {
		return nil
	}
	c.forgetQuestions()
	ctx := context.WithValue(c.life, renewing{}, true)
	if err := c.negotiate(ctx, stale.Protocol); err != nil {
		return fmt.Errorf("%w: opening a new protocol session: %w", transport.ErrDisconnected, err)
	}
	agreed := c.agreed.Load()
	c.mu.Lock()
	uris := slices.Collect(maps.Keys(c.watched))
	c.mu.Unlock()
	var errs []error
	if level := c.logLevel.Load(); level != nil {
		errs = append(errs, agreed.era.setLogLevel(ctx, *level))
	}
	for _, uri := range uris {
		errs = append(errs, c.watch(ctx, agreed, uri))
	}
	if err := errors.Join(errs...); err != nil {
		c.cfg.Logger.Warn("could not restore all of the protocol session", "error", err)
	}
	c.listsChanged()
	return nil
}
