package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/internal/mcpcore/worker"
)

// legacy is the HTTP+SSE transport: everything from the server comes on one
// stream, whose end is the end of the connection.
type legacy struct {
	*outbox
	closeOnce sync.Once
	instead   string // the last event that came in place of the endpoint
}

// DialSSE opens an HTTP+SSE connection and waits until the server has said where
// to post. The context bounds only that; its values reach the opening request.
func DialSSE(ctx context.Context, cfg Config, recv transport.Receiver) (transport.Conn, error) {
	e, err := newEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	c := &legacy{outbox: newOutbox(e, recv)}
	c.deliver, c.lost = c.post, c.end
	c.cancel()
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))

	stop := context.AfterFunc(ctx, c.cancel)
	err = c.open()
	if !stop() {
		err = fmt.Errorf("waiting for the endpoint event: %w", context.Cause(ctx))
	}
	if err != nil {
		if c.instead != "" {
			err = fmt.Errorf("%w; the server sent only other events, such as %q", err, c.instead)
		}
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *legacy) open() error {
	resp, err := c.get(c.ctx, c.newHeader()) //nolint:bodyclose // read closes it
	if err != nil {
		return err
	}
	events := sse.NewReader(resp.Body, c.max)
	if err := c.awaitEndpoint(events); err != nil {
		_ = resp.Body.Close()
		return err
	}
	c.workers.Go(worker.Func(func() { c.read(events, resp.Body) }))
	return nil
}

func (c *legacy) awaitEndpoint(events *sse.Reader) error {
	for {
		event, err := events.Next()
		if err != nil {
			return fmt.Errorf("waiting for the endpoint event: %w", c.broken(err))
		}
		if event.Type != "endpoint" {
			c.instead = c.Quote(event.Type + " " + string(event.Data[:min(len(event.Data), excerptBytes)]))
			continue
		}
		target, err := c.url.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil {
			return errors.New("the server's endpoint event is not a URL")
		}
		if !sameOrigin(target, c.url) {
			return fmt.Errorf("refused to post to %s, which is outside the server's origin", c.secrets.place(target))
		}
		c.secrets = c.secrets.withURL(target)
		c.target, target.User = target, nil
		return nil
	}
}

func (c *legacy) read(events *sse.Reader, body io.Closer) {
	defer body.Close()
	for {
		event, err := events.Next()
		if err != nil {
			c.end(c.broken(err))
			return
		}
		if isMessage(event) {
			c.recv.Receive(event.Data, true, transport.Source{})
		}
	}
}

// end reports the end of the connection, unless it is being closed anyway.
func (c *legacy) end(cause error) {
	c.mu.Lock()
	byItself := !c.closed && c.ctx.Err() == nil
	c.closed = true
	c.mu.Unlock()
	if byItself {
		c.recv.Closed(cause)
	}
}

func (c *legacy) post(p *post) {
	if resp := p.exchange(); resp != nil { //nolint:bodyclose // excerpt closes it
		excerpt(resp)
	}
}

func (c *legacy) Send(ctx context.Context, m *transport.Message) error { return c.send(ctx, m, "") }

func (c *legacy) Abandon(id int64) (told bool) {
	c.abandon(id)
	return false
}

func (c *legacy) Close() error {
	c.closeOnce.Do(func() {
		c.shut()
		c.close()
	})
	return nil
}
