package clientcore

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// These bound the progress and log messages that wait for one call's callbacks.
// Beyond them the newest replaces the one before.
const (
	maxNotes     = 256
	maxNoteBytes = 4 << 20
)

// receiver is the Conn as its transport sees it.
type receiver struct{ *Conn }

func (r receiver) Receive(data []byte, owned bool, from transport.Source) (settled bool) {
	if r.traced {
		r.logTraffic(TrafficReceived, string(data))
	}
	if r.agreed.Load() == nil {
		r.overhear(data)
	}
	if !codec.IsArray(data) {
		r.receive(data, owned, from, nil)
	} else if err := codec.Valid(data, r.cfg.Limits.Depth); err != nil {
		r.unreadable(data, from, err)
	} else {
		replies := &batch{conn: r.Conn, session: from.Session, open: 1}
		for message := range codec.Elements(data) {
			r.receive(message, false, from, replies)
		}
		replies.add(nil)
	}
	if from.Request == 0 {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.calls[from.Request]
	return k == nil || k.id != from.Request || k.settled
}

func (r receiver) Failed(id int64, err error, mayHaveRun bool) {
	if id == 0 {
		// If the session is really gone, any request renews it.
		r.Go(func() {
			if err := r.Ping(r.life); errors.Is(err, transport.ErrDisconnected) {
				r.Listening(err)
			}
		})
		return
	}
	if r.traced {
		r.logTraffic(TrafficFailed, fmt.Sprintf("request %d: %v", id, err))
	}
	r.settle(id, nil, err, mayHaveRun)
}

func (r receiver) Listening(err error) <-chan struct{} { return r.setUnheard("", err) }

func (r receiver) Pause(id int64) (resume func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k := r.calls[id]; k != nil {
		return sync.OnceFunc(k.hold())
	}
	return func() {}
}

func (r receiver) Closed(err error) {
	if !errors.Is(err, transport.ErrDisconnected) {
		err = fmt.Errorf("%w: %w", transport.ErrDisconnected, err)
	}
	r.shut(err)
	r.Go(func() {
		if r.awaitDial() {
			r.release()
		}
	})
}

// awaitDial waits for Open to have set the transport, which may start to read
// before that. It reports false if dialing failed.
func (c *Conn) awaitDial() bool {
	<-c.dialed
	return c.wire != nil
}

func (c *Conn) receive(data []byte, owned bool, from transport.Source, replies *batch) {
	env, err := codec.Parse(data, c.cfg.Limits.Depth)
	switch {
	case err != nil:
		c.unreadable(data, from, err)
	case env.Result != nil:
		if !owned {
			env.Result = bytes.Clone(env.Result)
		}
		c.settle(codec.Int(env.ID), env.Result, nil, true)
	case env.Version == nil && from.Request == 0 && !bytes.ContainsRune(env.Method, '/') && codec.Get(env.Error, "code") == nil:
		c.skip(data) // a line of a log in JSON, which happens to have such a key
	case env.Error != nil:
		c.receiveError(env.ID, from, codec.DecodeError(env.Error))
	case env.ID != nil:
		c.receiveRequest(&env, from, replies)
	default:
		c.receiveNotification(string(env.Method), env.Params, from)
	}
}

func (c *Conn) receiveError(id []byte, from transport.Source, err *mcp.Error) {
	n := codec.Int(id)
	if n == 0 {
		n = from.Request
	}
	switch {
	case n != 0:
		c.settle(n, nil, err, !transport.TurnedAway(err, id != nil))
	case id == nil && (err.Code == mcp.CodeParseError || err.Code == mcp.CodeInvalidRequest || c.agreed.Load() == nil):
		c.lost(nil, from, err)
	default:
		c.cfg.Logger.Warn("the server sent an error for no request", "error", err)
	}
}

// unreadable deals with data that did not parse.
func (c *Conn) unreadable(data []byte, from transport.Source, cause error) {
	_, limited := errors.AsType[*mcp.LimitError](cause)
	env, _ := codec.Parse(data, c.cfg.Limits.Depth)
	meant := bytes.Contains(data, []byte(`"jsonrpc"`)) || env.ID != nil && (env.Result != nil || env.Error != nil)
	meant = limited || meant && (codec.IsObject(data) || bytes.HasPrefix(data, []byte("[{")))
	id, request := codec.Salvage(data, data)
	err := fmt.Errorf("the server sent an unreadable message: %w", cause)
	switch {
	case request || !meant:
		c.skip(data)
		c.doubt(codec.Int(codec.Buried(data)))
	case from.Request != 0:
		c.settle(from.Request, nil, err, true)
	default:
		c.lost(id, from, err)
	}
}

func (c *Conn) skip(data []byte) {
	c.cfg.Logger.Warn("skipped output that is not a protocol message", "text", string(data[:min(len(data), 200)]))
}

// doubt makes request id show soon that it is alive, after a line of other output
// has ended in its answer. That answer is not used: the line may only quote it.
func (c *Conn) doubt(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k := c.calls[id]; k != nil && k.id == id && !k.settled {
		k.suspect(errors.New("the server's answer came on one line with other output; a server must print its logs to stderr"))
		k.signal()
	}
}

// lost ends the request whose answer could not be used. If its id is not known,
// it may have been any, so each must show soon that it is alive.
func (c *Conn) lost(id []byte, from transport.Source, err error) {
	c.cfg.Logger.Warn("lost a message", "error", err)
	if id != nil {
		c.settle(codec.Int(id), nil, err, true)
		return
	}
	if from.Aside {
		return // it was no answer
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.calls {
		if !k.settled && k.Method != mcp.MethodListen {
			k.suspect(err)
			k.signal()
		}
	}
}

func (c *Conn) receiveNotification(method string, params []byte, from transport.Source) {
	switch method {
	case mcp.NotifyProgress:
		c.receiveProgress(params)
	case mcp.NotifyCancelled:
		c.receiveCancel(codec.Get(params, "requestId"), from.Session)
	case mcp.NotifyAcknowledged:
		c.receiveAcknowledgment(params, from.Request)
	case mcp.NotifyTask, mcp.NotifyTaskStatus:
		c.receiveTaskNews(codec.Unquote(codec.Get(params, "taskId")))
	case mcp.NotifyElicitationComplete:
		c.endVisit(codec.Unquote(codec.Get(params, "elicitationId")))
	case mcp.NotifyToolsChanged:
		c.toolChanges.Add(1)
		c.cfg.OnNotify(method, params)
	default:
		if method != mcp.NotifyLog || !c.receiveLog(params, from.Request) {
			c.cfg.OnNotify(method, params)
		}
	}
}

func (c *Conn) receiveProgress(params []byte) {
	var p mcp.Progress
	if codec.Unmarshal(params, &p) != nil {
		return
	}
	token := codec.Int(p.Token)
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.calls[token]
	if k == nil || k.token != token || k.settled && k.taskID == "" || p.Progress <= k.roundsMark {
		return
	}
	// A handler that is run again counts from the start. That shows that it is
	// alive, but is not passed on until it has caught up.
	k.roundsMark = p.Progress
	c.heard++
	k.touch()
	if k.OnProgress != nil && p.Progress > k.shownMark {
		k.shownMark, p.Token = p.Progress, nil
		k.note(note{progress: &p, bytes: len(params)})
	}
}

// receiveLog reports whether the message belonged to a call that takes its own.
func (c *Conn) receiveLog(params []byte, via int64) bool {
	var m mcp.LogMessage
	if codec.Unmarshal(params, &m) != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, calls := c.attribute(params, via)
	if len(calls) != 1 || calls[0].OnLog == nil {
		return false
	}
	if k := calls[0]; m.Level.Severity() >= k.LogLevel.Severity() {
		k.note(note{log: &m, bytes: len(params)})
	}
	return true
}

func (k *call) note(n note) {
	count := len(k.notes)
	if count > 0 && (count == maxNotes || k.notes[count-1].bytes >= maxNoteBytes) {
		count--
	}
	if count > 0 {
		n.bytes += k.notes[count-1].bytes
	}
	k.notes = append(k.notes[:count], n)
	k.signal()
}
