package clientcore

import "fmt"

// A Link is embedded in client.Client. It lets the packages that supervise a
// client reach its core, without that becoming public.
type Link struct{ conn *Conn }

// NewLink returns the Link to c.
func NewLink(c *Conn) Link { return Link{c} }

func (l Link) core() *Conn { return l.conn }

// Of returns the core of a *client.Client.
func Of(client interface{ core() *Conn }) *Conn { return client.core() }

// A Mark is a moment in the life of a connection.
type Mark struct{ lastID, heard int64 }

// Mark returns the present moment.
func (c *Conn) Mark() Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Mark{c.lastID, c.heard}
}

// Since reports whether the server has sent an answer or progress since m, and
// whether a call that began before m is still under way.
func (c *Conn) Since(m Mark) (heard, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.calls {
		waiting = waiting || k.limited && k.token <= m.lastID
	}
	return c.heard != m.heard, waiting
}

// ToolChanges counts the times that the server's tools may have changed. A notice
// is counted before any result that follows it is seen.
func (c *Conn) ToolChanges() int64 { return c.toolChanges.Load() }

// Unheard returns why a stream of the server's notifications that once worked
// cannot be opened again, or nil if there is none such.
func (c *Conn) Unheard() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, err := range c.unheard {
		return fmt.Errorf("its stream of notifications cannot be reopened: %w", err)
	}
	return nil
}

// HearingChanged is ready after [Conn.Unheard] has changed. It is for one reader.
func (c *Conn) HearingChanged() <-chan struct{} { return c.hearing }

// ReopenStreams has the streams that are down tried again at once, and forgets why
// they failed. It is for the end of an outage of the whole server.
func (c *Conn) ReopenStreams() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.unheard)
	close(c.retry)
	c.retry = make(chan struct{})
}

// setUnheard notes why a stream is down, or with nil that it is not. The channel is
// closed if it is worth trying again early.
func (c *Conn) setUnheard(stream string, err error) (retry <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if (c.unheard[stream] == nil) != (err == nil) {
		nudge(c.hearing)
	}
	if delete(c.unheard, stream); err != nil {
		c.unheard[stream] = err
	}
	return c.retry
}
