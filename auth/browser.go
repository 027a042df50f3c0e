package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/person"
	"github.com/patchbay/patchbay/store"
)

// quietPeriod follows a login that failed. Without it every retry above this
// package would open another browser window.
const quietPeriod = time.Minute

// A Browser takes a person to [Login.URL] and returns the query of the request
// that comes back to the redirect URL. It must return when ctx ends.
//
// A Client runs one at a time, however many requests wait for it. Their
// timeouts stand still meanwhile.
type Browser func(ctx context.Context, login *Login) (url.Values, error)

// A flight is a login and the requests that wait for it.
type flight struct {
	waiters int
	cancel  context.CancelFunc
	done    chan struct{}
	grant   *grant
	err     error
}

// Login logs in now, through [Options.Browser], even if there are tokens
// already. Where no person is needed it fetches a token, and with a static Token
// it does nothing.
func (c *Client) Login(ctx context.Context) (err error) {
	switch {
	case c.opts.Token != "":
	case c.opts.unattended():
		err = c.loginSelf(ctx)
	case c.opts.Browser == nil:
		err = fmt.Errorf("%w, and there is no Browser", ErrLoginRequired)
	default:
		_, err = c.awaitLogin(ctx, nil, nil)
	}
	if err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	return nil
}

func (c *Client) loginSelf(ctx context.Context) error {
	prev, err := c.load(ctx)
	if err != nil {
		return err
	}
	found, ch, err := c.discoverFor(ctx, nil, prev)
	if err == nil {
		_, err = c.grantSelf(ctx, prev, found, ch)
	}
	return err
}

// awaitLogin starts or joins the login that replaces used. ch is nil if the
// user asked for it. The login ends when its last waiter leaves.
func (c *Client) awaitLogin(ctx context.Context, used *grant, ch *challenge) (*grant, error) {
	c.mu.Lock()
	f := c.flight
	if f == nil {
		if g := c.cached(); ch != nil && g != nil && g.AccessToken != used.token() {
			c.mu.Unlock()
			return g, nil // a login has just ended
		}
		if err := c.failedLogin; ch != nil && time.Now().Before(c.quietUntil) {
			c.mu.Unlock()
			return nil, err
		}
		f = c.startLogin(ctx, ch)
	}
	f.waiters++
	c.mu.Unlock()

	resume := person.Wait(ctx)
	defer resume()
	select {
	case <-f.done:
		return f.grant, f.err
	case <-ctx.Done():
	}
	c.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	if last && c.flight == f {
		c.flight = nil
	}
	c.mu.Unlock()
	if last {
		f.cancel()
		<-f.done
	}
	return nil, context.Cause(ctx)
}

// startLogin is called with c.mu held.
func (c *Client) startLogin(ctx context.Context, ch *challenge) *flight {
	ctx, cancel := context.WithCancel(detached(ctx))
	f := &flight{cancel: cancel, done: make(chan struct{})}
	c.flight, c.quietUntil = f, time.Time{}
	go func() {
		defer close(f.done)
		defer cancel()
		f.grant, f.err = c.runLogin(ctx, ch)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.flight == f {
			c.flight = nil
			if errors.Is(f.err, ErrLoginRequired) {
				c.failedLogin, c.quietUntil = f.err, time.Now().Add(quietPeriod)
			}
		}
	}()
	return f
}

func (c *Client) runLogin(ctx context.Context, ch *challenge) (*grant, error) {
	login := &Login{}
	g, err := contained(func() (*grant, error) {
		prepared, err := c.prepare(ctx, ch)
		if err != nil {
			return nil, err
		}
		login = prepared
		waiting, cancel := within(ctx, c.opts.LoginTimeout, "LoginTimeout")
		defer cancel()
		query, err := c.opts.Browser(waiting, login)
		if err != nil {
			c.abandon(ctx, login)
			if waiting.Err() != nil {
				err = context.Cause(waiting)
			}
			return nil, err
		}
		if login.state == "" || query.Get("state") != login.state {
			return nil, errUnknownState
		}
		return c.finish(ctx, query)
	})
	// A failure before the browser step may be an outage, and worth a retry.
	if err != nil && login.c != nil {
		err = fmt.Errorf("%w: %w", ErrLoginRequired, err)
	}
	return g, err
}

// abandon cleans up after a person who never came back, perhaps because the
// authorization server showed them that it does not know the client.
func (c *Client) abandon(ctx context.Context, login *Login) {
	ctx, cancel := within(context.WithoutCancel(ctx), c.opts.Timeout, "Timeout")
	defer cancel()
	c.forgetRegistration(ctx, &login.grant)
	_ = c.opts.Store.Delete(ctx, c.key(kindPending, login.state), store.DeleteOptions{}) // else it expires
}

// loginWasUseless records that the server refused the token of a login just made.
func (c *Client) loginWasUseless() error {
	err := fmt.Errorf("%w: the server refuses the token of a fresh login", ErrLoginRequired)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failedLogin, c.quietUntil = err, time.Now().Add(quietPeriod)
	return err
}
