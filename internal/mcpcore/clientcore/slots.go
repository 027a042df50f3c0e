package clientcore

import (
	"container/list"
	"context"
)

// slots counts the requests that are at the server, and queues those beyond the
// limit in order of arrival. It is guarded by Conn.mu.
type slots struct {
	free  int       // below zero while calls that were held up go on over the limit
	queue list.List // of channels, each closed when its owner has been given a slot
}

func (s *slots) give() {
	if s.free++; s.free > 0 && s.queue.Len() > 0 {
		s.free--
		close(s.queue.Remove(s.queue.Front()).(chan struct{}))
	}
}

// TryReserve is [Conn.Reserve] if that needs no wait.
func (c *Conn) TryReserve(req *Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if req.reserved = c.slots.free > 0; req.reserved {
		c.slots.free--
	}
	return req.reserved
}

// Reserve waits for a slot and keeps it for req, so that [Conn.Do] sends it at
// once. The wait counts only against a timeout of the caller's own: the
// connection's limit is there to catch a server, and must not fail a long queue.
func (c *Conn) Reserve(ctx context.Context, req *Request) error {
	if c.TryReserve(req) {
		return nil
	}
	granted := make(chan struct{})
	c.mu.Lock()
	place := c.slots.queue.PushBack(granted)
	c.slots.free-- // one may have come free since
	c.slots.give()
	c.mu.Unlock()
	err := req.Wait(ctx, forever, func(ctx context.Context) error {
		select {
		case <-granted:
			return nil
		case <-ctx.Done():
			return ContextError(ctx)
		case <-c.life.Done():
			return c.Err()
		}
	})
	if req.reserved = err == nil; req.reserved {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-granted:
		c.slots.give()
	default:
		c.slots.queue.Remove(place)
	}
	return err
}

// Unreserve gives back the slot of a request that was not sent after all. It does
// nothing after [Conn.Do].
func (c *Conn) Unreserve(req *Request) {
	if req.reserved {
		req.reserved = false
		c.mu.Lock()
		defer c.mu.Unlock()
		c.slots.give()
	}
}

// takeSlot gets a slot for a later request of a call: another round, or a poll.
func (k *call) takeSlot() error {
	c := k.conn
	c.mu.Lock()
	if !k.limited || k.hasSlot {
		c.mu.Unlock()
		return nil
	}
	next := Request{Clock: Clock{Total: k.Total, Spent: k.spent()}}
	c.mu.Unlock()
	if err := c.Reserve(k.ctx, &next); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	k.hasSlot = true
	k.totalEnd += k.spent() - next.Spent
	k.touch()
	return nil
}

// giveSlot gives back the call's slot, if it has one. It needs Conn.mu.
func (k *call) giveSlot() {
	if k.hasSlot {
		k.hasSlot = false
		k.conn.slots.give()
	}
}

// lendSlot frees the call's slot while a user's callback holds it up. It needs
// Conn.mu, which the returned function takes by itself.
//
// That function counts a request again that is still at the server. It does not
// wait for a slot, since a server that does one thing at a time may be keeping the
// calls that have the slots behind this one.
func (k *call) lendSlot() (regain func()) {
	k.held = true
	k.lent++
	k.giveSlot()
	return func() {
		k.conn.mu.Lock()
		defer k.conn.mu.Unlock()
		if k.lent--; k.lent == 0 && k.limited && !k.hasSlot && !k.settled {
			k.hasSlot = true
			k.conn.slots.free--
		}
	}
}
