// Package clientcore is the client's side of one connection: negotiation,
// requests with their clocks, the server's questions, tasks and subscriptions.
// It works on raw JSON; package client gives it types.
package clientcore

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// ErrClosed ends the requests of a connection that its owner closed.
var ErrClosed = errors.New("the connection was closed by the host")

// closeGrace is how long Close waits for callbacks that it has told to stop. It
// cannot wait for ever, since a callback may be the one that called Close.
const closeGrace = 2 * time.Second

// Limits are those of client.Limits, with every default filled in.
type Limits struct {
	MessageBytes, Depth, InFlight, Rounds int
	Start, Probe, Idle, Call, Person      time.Duration
}

// Config describes a connection. Only Extensions and OnRequest are optional.
type Config struct {
	Name       string
	Info       mcp.Implementation
	Extensions mcp.Fields
	Limits     Limits
	Logger     *slog.Logger
	Responder  Responder

	// OnNotify gets the notifications that the core does not use up itself. It
	// runs on a reader, so it must not block, and may not keep params.
	OnNotify  func(method string, params []byte)
	OnRequest func(ctx context.Context, method string, params json.RawMessage) (any, error)
}

// A Dialer opens a transport that reports to the given Receiver.
type Dialer func(context.Context, transport.Receiver) (transport.Conn, error)

// Conn is one connection to a server. It is safe for concurrent use.
type Conn struct {
	cfg    Config
	wire   transport.Conn
	dialed chan struct{} // closed once dialing is over
	pin    string

	traced    bool // the Logger wants every message
	overheard overheard

	life context.Context // ends with the connection, and its cause says why
	end  context.CancelCauseFunc

	agreed      atomic.Pointer[agreement]
	logLevel    atomic.Pointer[mcp.LogLevel]
	underWay    atomic.Int32 // calls of Do
	toolChanges atomic.Int64
	hearing     chan struct{} // says that unheard has changed
	closing     atomic.Bool
	released    chan struct{} // closed once the transport is

	mu        sync.Mutex
	lastID    int64
	slots     slots
	heard     int64            // counts answers and progress
	unheard   map[string]error // the streams of notifications that are down
	retry     chan struct{}    // closed and replaced when they are to be tried again
	calls     map[int64]*call  // by request id, and by progress token
	spare     []*call
	tasks     map[string]*call
	questions map[questionID]*question
	asked     int // the bytes of the questions that are open
	strays    map[Responder]time.Time
	visits    map[string]chan struct{} // by elicitation id
	watched   map[string]context.CancelFunc
	renewal   *renewal
	spawned   int
	quiet     chan struct{} // if set, closed when spawned drops to zero
}

// Open dials and negotiates. Ctx bounds that, and not the connection's life. Pin,
// if set, is the only revision to offer; hint is the one to try first.
func Open(ctx context.Context, cfg Config, dial Dialer, pin, hint string) (*Conn, error) {
	c := &Conn{
		cfg: cfg, pin: pin, dialed: make(chan struct{}), released: make(chan struct{}),
		slots:     slots{free: cfg.Limits.InFlight},
		hearing:   make(chan struct{}, 1),
		unheard:   map[string]error{},
		retry:     make(chan struct{}),
		calls:     map[int64]*call{},
		tasks:     map[string]*call{},
		questions: map[questionID]*question{},
		strays:    map[Responder]time.Time{},
		visits:    map[string]chan struct{}{},
		watched:   map[string]context.CancelFunc{},
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.traced = wantsTraffic(cfg.Logger)
	wire, err := dial(ctx, receiver{c})
	if err != nil {
		c.end(err)
		close(c.dialed)
		return nil, err
	}
	if c.wire = wire; c.traced {
		c.wire = tapped{wire, c}
	}
	close(c.dialed)
	if err := c.negotiate(ctx, hint); err != nil {
		c.Close()
		if q, ok := wire.(interface{ Quote(string) string }); ok {
			err = c.overheard.explain(err, q.Quote)
		}
		if c.Mark().heard > 0 {
			err = answeredFirst{err}
		}
		return nil, err
	}
	return c, nil
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the connection ended, or is nil.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Close cancels what is in flight and releases the transport.
func (c *Conn) Close() {
	c.shut(ErrClosed)
	c.release()
	c.mu.Lock()
	if c.quiet == nil && c.spawned > 0 {
		c.quiet = make(chan struct{})
	}
	quiet := c.quiet
	c.mu.Unlock()
	if quiet != nil {
		receiveWithin(quiet, closeGrace)
	}
}

// release closes the transport, or waits until whoever came first has. It waits
// on a channel, since a wait for a lock would stop the fake clock of a user's test.
func (c *Conn) release() {
	if c.closing.CompareAndSwap(false, true) {
		_ = c.wire.Close()
		close(c.released)
	}
	<-c.released
}

// shut ends the connection, and every request with it.
func (c *Conn) shut(cause error) {
	var notices []*transport.Message
	c.mu.Lock()
	if c.life.Err() == nil {
		for id, k := range c.calls {
			if id == k.token && errors.Is(cause, ErrClosed) {
				notices = append(notices, k.farewell("the host is closing"))
			}
		}
		c.end(cause)
		for _, k := range c.calls {
			k.signal()
		}
	}
	c.mu.Unlock()
	for _, m := range notices {
		if m != nil {
			_ = c.wire.Send(context.Background(), m) // the connection is ending anyway
		}
	}
}

// Go runs f on a goroutine that Close waits for.
func (c *Conn) Go(f func()) {
	c.mu.Lock()
	c.spawned++
	c.mu.Unlock()
	go func() {
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.spawned--; c.spawned == 0 && c.quiet != nil {
				close(c.quiet)
				c.quiet = nil
			}
		}()
		f()
	}()
}

// receiveWithin receives from ch, unless d passes first.
func receiveWithin[T any](ch <-chan T, d time.Duration) (v T, ok bool) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case v = <-ch:
		return v, true
	case <-timer.C:
		return v, false
	}
}
