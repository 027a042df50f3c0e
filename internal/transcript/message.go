package transcript

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/line"
	"github.com/patchbay/patchbay/mcp"
)

type kind int

const (
	noise kind = iota // a line that is no message
	request
	notification
	response
)

// A message is a line or a part of a batch, recorded or live.
type message struct {
	kind   kind
	data   []byte // nil if it was too large to keep
	id     []byte
	method string
	batch  bool

	// Only recorded messages have the rest.
	from     Side
	line     int
	millis   int64
	peer     *message // a request's response, or a response's request
	canceled bool     // the request was withdrawn before any response
}

// split returns the messages on a line, which share its memory.
func split(data []byte) []*message {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	if codec.Valid(data, codec.DefaultMaxDepth) != nil {
		return []*message{{data: data}}
	}
	var messages []*message
	for element := range codec.Elements(data) {
		m := classify(element)
		m.batch = true
		messages = append(messages, m)
	}
	if messages == nil {
		return []*message{classify(data)}
	}
	return messages
}

// classify takes valid JSON. A malformed request with an id still is one, since
// it is answered.
func classify(data []byte) *message {
	env, _ := codec.Parse(data, codec.DefaultMaxDepth)
	m := &message{data: data, id: env.ID, method: string(env.Method)}
	switch {
	case env.Method == nil && (env.Result != nil || env.Error != nil):
		m.kind = response
	case env.ID != nil:
		m.kind = request
	case env.Method != nil:
		m.kind = notification
	}
	return m
}

func (c *cut) message() *message {
	switch {
	case codec.IsNull(c.ID) && c.Request:
		return &message{kind: notification}
	case codec.IsNull(c.ID):
		return &message{}
	case c.Request:
		return &message{kind: request, id: c.ID}
	}
	return &message{kind: response, id: c.ID}
}

func (m *message) get(path ...string) []byte {
	if m.kind == noise {
		return nil
	}
	return codec.Get(m.data, path...)
}

func (m *message) failed() bool { return !codec.IsNull(m.get("error")) }

// title names a request for a person.
func (m *message) title() string {
	return strings.TrimSpace(m.method + " " + codec.Unquote(m.get("params", "name")) + codec.Unquote(m.get("params", "uri")))
}

// key makes ids comparable, however they were escaped.
func key(id []byte) string {
	if codec.IsString(id) {
		return `"` + codec.Unquote(id)
	}
	return string(id)
}

// link pairs each request with its response. Each side has ids of its own, and
// may use one again.
func link(messages []*message) {
	open := map[Side]map[string]*message{Client: {}, Server: {}}
	other := map[Side]Side{Client: Server, Server: Client}
	for _, m := range messages {
		switch {
		case m.kind == request:
			open[m.from][key(m.id)] = m
		case m.kind == response:
			if asked := open[other[m.from]][key(m.id)]; asked != nil {
				asked.peer, m.peer = m, asked
				delete(open[asked.from], key(m.id))
			}
		case m.method == mcp.NotifyCancelled:
			if asked := open[m.from][key(m.get("params", "requestId"))]; asked != nil {
				asked.canceled = true
			}
		}
	}
}

// replace returns an object with another value at the path, if it has one there.
func replace(object, value []byte, path ...string) []byte {
	if len(path) == 0 {
		return value
	}
	return mapMembers(object, func(name string, member []byte) []byte {
		if name == path[0] {
			return replace(member, value, path[1:]...)
		}
		return member
	})
}

// mapMembers rebuilds an object or an array from what f makes of each value,
// leaving out those for which it returns nil. An element has no name.
func mapMembers(value []byte, f func(name string, member []byte) []byte) []byte {
	switch {
	case codec.IsObject(value):
		out := []byte{'{'}
		for name, member := range codec.Members(value) {
			if member = f(string(name), member); member != nil {
				out = append(append(codec.AppendString(codec.AppendComma(out), string(name)), ':'), member...)
			}
		}
		return append(out, '}')
	case codec.IsArray(value):
		out := []byte{'['}
		for element := range codec.Elements(value) {
			if element = f("", element); element != nil {
				out = append(codec.AppendComma(out), element...)
			}
		}
		return append(out, ']')
	}
	return value
}

// embedded returns the object or array that a text spells, or nil. Servers repeat
// structured content in that way.
func embedded(text string) []byte {
	data := []byte(strings.TrimSpace(text))
	if (codec.IsObject(data) || codec.IsArray(data)) && codec.Valid(data, codec.DefaultMaxDepth) == nil {
		return data
	}
	return nil
}

// A wire is a live connection, for one goroutine. Sending never blocks.
type wire struct {
	incoming chan *message // closed when the peer's stream ends
	out      *line.Writer
}

// connect starts reading, which goes on until in ends, or ctx has and a line comes.
func connect(ctx context.Context, in io.Reader, out io.Writer) *wire {
	w := &wire{incoming: make(chan *message), out: line.NewWriter(out, func(error) {})}
	go func() {
		defer close(w.incoming)
		for lines := line.NewReader(in, codec.DefaultMaxBytes); ; {
			data, _, err := lines.Next()
			messages := split(bytes.Clone(data))
			if long, ok := errors.AsType[*line.TooLongError](err); ok {
				messages = []*message{(&cut{ID: long.ID, Request: long.Request}).message()}
			} else if err != nil {
				return
			}
			for _, m := range messages {
				select {
				case w.incoming <- m:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return w
}

// send ignores failure: a peer that has gone shows as the end of its stream.
func (w *wire) send(data []byte) { _ = w.out.Send(data) }

func (w *wire) refuse(id []byte, code int, format string, args ...any) {
	w.send(codec.AppendError(nil, id, mcp.Errorf(code, format, args...)))
}

func (w *wire) pong(id []byte) { w.send(append(codec.AppendResponse(nil, id), "{}}"...)) }
