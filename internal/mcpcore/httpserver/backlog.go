package httpserver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/quota"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// largeFrame is the size from which a frame counts toward the backlog. The
	// limit on requests bounds the smaller ones.
	largeFrame = 64 << 10
	// stallTime is how long a client may take nothing while others wait for room.
	stallTime = time.Second
)

// A backlog bounds the bytes of responses that clients have yet to take.
//
// A response that does not fit waits, and stalled clients are cut off to make room
// for it. It is not refused at once because its call has run. Those that wait hold
// memory too, so they may add up to the limit once more, and no further.
type backlog struct {
	limit int
	held  *quota.Quota // by the loads, and by those that wait

	mu    sync.Mutex
	loads map[*load]struct{}
	bytes int
	freed chan struct{} // closed and replaced when a load ends
}

// A load is one response on its way.
type load struct {
	backlog *backlog
	user    string
	bytes   int
	moved   atomic.Pointer[time.Time] // when its client last took some of it

	cutting sync.Mutex // keeps cut from running after the end
	cut     func()     // gives up on the client, and does not block; nil once used or ended
}

func newBacklog(limit int) *backlog {
	return &backlog{
		limit: limit, held: quota.New("responses under way in bytes", 2*limit, limit),
		loads: map[*load]struct{}{}, freed: make(chan struct{}),
	}
}

// add waits for room, but no longer than patience. The load is nil for a small frame.
func (b *backlog) add(user string, bytes int, patience time.Duration, cut func()) (*load, error) {
	if bytes < largeFrame {
		return nil, nil
	}
	l := &load{backlog: b, user: user, bytes: min(bytes, b.limit), cut: cut}
	if err := b.held.Take(user, l.bytes); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		freed, stalled := b.try(l)
		if freed == nil {
			return l, nil
		}
		stalled.cutOff()
		select {
		case <-freed:
		case <-time.After(stallTime / 4):
		case <-ctx.Done():
			b.held.Give(user, l.bytes)
			return nil, &mcp.LimitError{Limit: "responses under way in bytes", Max: int64(b.limit)}
		}
	}
}

// try adds l if it fits. If not, it returns what to wait for, and the load that
// has been stalled longest, if any is.
func (b *backlog) try(l *load) (freed <-chan struct{}, stalled *load) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes+l.bytes <= b.limit {
		l.advance()
		b.loads[l], b.bytes = struct{}{}, b.bytes+l.bytes
		return nil, nil
	}
	since := time.Now().Add(-stallTime)
	for other := range b.loads {
		if moved := *other.moved.Load(); moved.Before(since) {
			stalled, since = other, moved
		}
	}
	return b.freed, stalled
}

// advance notes that the client is reading. Like the other methods, it does
// nothing for a nil load.
func (l *load) advance() {
	if l != nil {
		l.moved.Store(new(time.Now()))
	}
}

func (l *load) cutOff() {
	if l == nil {
		return
	}
	l.advance() // so that another is tried next, should this one not end
	l.cutting.Lock()
	defer l.cutting.Unlock()
	if l.cut != nil {
		l.cut()
		l.cut = nil
	}
}

// end gives the room back. It may be called more than once.
func (l *load) end() {
	if l == nil {
		return
	}
	l.cutting.Lock()
	l.cut = nil
	l.cutting.Unlock()
	b := l.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, open := b.loads[l]; open {
		delete(b.loads, l)
		b.bytes -= l.bytes
		b.held.Give(l.user, l.bytes)
		close(b.freed)
		b.freed = make(chan struct{})
	}
}

// withheld returns the error that stands for a response which found no room.
func withheld(response []byte, err error) []byte {
	return codec.AppendError(nil, codec.Get(response, "id"),
		mcp.Errorf(mcp.CodeInternalError, "the request has run, but its response was dropped: %v", err))
}
