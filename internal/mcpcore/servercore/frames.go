package servercore

import (
	"errors"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Parse takes one message apart. On failure the message still has its id, if that
// could be read.
func (s *Server) Parse(data []byte, m *Message) (err error) {
	m.Envelope, err = codec.Parse(data, s.cfg.Limits.Depth)
	switch {
	case err != nil && m.ID == nil:
		if id, request := codec.Salvage(data, data); id != nil {
			m.ID = id
			if request && m.Method == nil {
				m.Method = []byte{}
			}
		}
	case err == nil && m.Method != nil && m.NullID:
		err = errors.New("the id of a request cannot be null")
	}
	return err
}

// Rejection returns the error that answers a message that could not be used.
func Rejection(err error) *mcp.Error {
	if failure, ok := errors.AsType[*mcp.Error](err); ok {
		return failure
	}
	if _, ok := errors.AsType[*codec.SyntaxError](err); ok {
		return mcp.Errorf(mcp.CodeParseError, "%v", err)
	}
	return mcp.Errorf(mcp.CodeInvalidRequest, "%v", err)
}

// Reject deals with a message that could not be used. If it was a response, the
// wait for it ends and Reject returns nil. Otherwise Reject returns the error
// response, or nil if the revision has none that can do without the id.
func (c *Conn) Reject(m *Message, err error) []byte {
	c.srv.cfg.Logger.Warn("rejected a message", "error", err)
	if m.ID != nil && m.Method == nil && (c.settle(m.ID, answer{err: err}) || m.Result != nil || m.Error != nil) {
		return nil
	}
	if rev := c.Revision(); m.ID == nil && rev != nil && !rev.ErrorWithoutID {
		return nil
	}
	return codec.AppendError(nil, m.ID, Rejection(err))
}

// ReceiveBatch is Receive for an array of messages, each with what from says of
// its sender. It reports whether reply will be finished, which it is not if no
// message is owed a response. After an error nothing has run.
func (c *Conn) ReceiveBatch(data []byte, from Message, reply Reply) (owed bool, err error) {
	if err := codec.Valid(data, c.srv.cfg.Limits.Depth+1); err != nil {
		return false, err
	}
	if rev := c.Revision(); rev == nil || !rev.Batches {
		return false, errors.New("batches need a handshake that agreed on a revision that has them")
	}
	count := 0
	for range codec.Elements(data) {
		count++
	}
	if count == 0 {
		return false, errors.New("the batch is empty")
	}
	if limit := c.srv.cfg.Limits.InFlight; count > limit {
		return false, &mcp.LimitError{Limit: "requests in flight on one connection", Max: int64(limit)}
	}
	b := &batch{Reply: reply, open: 1, out: []byte{'['}, limit: c.srv.cfg.Limits.MessageBytes}
	for element := range codec.Elements(data) {
		m := from
		err := c.srv.Parse(element, &m)
		if err == nil && string(m.Method) == mcp.MethodInitialize {
			err = errors.New("initialize cannot be part of a batch")
		}
		if err != nil {
			if frame := c.Reject(&m, err); frame != nil {
				owed = true
				b.expect().Finish(frame, Malformed)
			}
		} else if m.Method != nil && m.ID != nil {
			owed = true
			c.Receive(&m, b.expect())
		} else {
			c.Receive(&m, nil)
		}
	}
	if owed {
		b.Finish(nil, Served)
	}
	return owed, nil
}

// A batch gathers the responses to the requests of one array.
type batch struct {
	Reply
	limit int

	mu   sync.Mutex
	open int // responses to come, and one while the array is being read
	out  []byte
}

func (b *batch) expect() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open++
	return b
}

func (b *batch) Finish(frame []byte, _ Status) {
	b.mu.Lock()
	if frame != nil {
		if len(b.out)+len(frame) > b.limit {
			frame = codec.AppendError(nil, codec.Get(frame, "id"), mcp.Errorf(mcp.CodeInternalError, "%v", codec.TooLarge(b.limit)))
		}
		b.out = append(codec.AppendComma(b.out), frame...)
	}
	b.open--
	last := b.open == 0
	b.mu.Unlock()
	if last && len(b.out) == 1 {
		b.Reply.Finish(nil, Served)
	} else if last {
		b.Reply.Finish(append(b.out, ']'), Served)
	}
}
