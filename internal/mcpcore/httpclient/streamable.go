package httpclient

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// streamable is Streamable HTTP. Each message says which era it belongs to, so
// one connection can first probe and then shake hands.
type streamable struct {
	*outbox
	closeOnce sync.Once

	state      sync.Mutex
	session    string
	offered    string // by the latest answer to initialize
	revision   *revision.Revision
	stopListen context.CancelFunc
}

// NewStreamable returns a Streamable HTTP connection. It makes no request yet.
func NewStreamable(cfg Config, recv transport.Receiver) (transport.Conn, error) {
	e, err := newEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	c := &streamable{outbox: newOutbox(e, recv)}
	c.deliver = c.post
	return c, nil
}

func (c *streamable) Send(ctx context.Context, m *transport.Message) error {
	session := m.Session
	if m.Method != "" && m.Method != mcp.MethodInitialize && (m.Revision == nil || !m.Revision.Stateless) {
		c.state.Lock()
		if m.Method == mcp.NotifyInitialized {
			c.session, c.revision = c.offered, m.Revision
		}
		session = c.session
		c.state.Unlock()
	}
	return c.send(ctx, m, session)
}

func (c *streamable) Abandon(id int64) (told bool) { return c.abandon(id) }

func (c *streamable) post(p *post) {
	resp := p.exchange()
	if resp == nil {
		return
	}
	if p.method == mcp.MethodInitialize {
		c.adopt(p, resp.Header.Get(header.SessionID))
	}
	switch {
	case p.id == 0:
		excerpt(resp)
		if p.method == mcp.NotifyInitialized {
			c.startListening(p)
		}
	case hasType(resp, eventStream):
		c.follow(p, resp)
	case hasType(resp, "text/html"):
		p.fail(c.refusal(resp, p.knownSecrets()), true)
	default:
		c.receive(p, resp)
	}
}

// adopt notes the session that the answer to initialize offers. The lack of one
// counts only once the handshake has succeeded, since the answer may be an error.
func (c *streamable) adopt(p *post, session string) {
	c.state.Lock()
	defer c.state.Unlock()
	p.session, c.offered = session, session
	if session != "" {
		c.session = session
	}
}

// receive takes a body for the answer, whatever type it claims to have.
func (c *streamable) receive(p *post, resp *http.Response) {
	data, err := c.readBody(resp)
	if err != nil {
		p.fail(c.broken(err), true)
		return
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case len(data) == 0:
		err = errors.New("the reply is empty")
	case data[0] != '{' && data[0] != '[':
		err = describe(data[:min(len(data), excerptBytes)], p.knownSecrets())
	case c.recv.Receive(data, true, p.source()):
		return
	default:
		err = errors.New("the reply is not a response to this request")
	}
	p.fail(&transport.HTTPError{Status: resp.StatusCode, Err: err}, true)
}

// sessionHeader returns the headers of a GET or DELETE within a session.
func (c *streamable) sessionHeader(session string, rev *revision.Revision) http.Header {
	h := c.newHeader()
	if session != "" {
		h.Set(header.SessionID, session)
	}
	if rev != nil && rev.VersionHeader {
		h.Set(header.ProtocolVersion, rev.Version)
	}
	return h
}

// Close also asks the server to forget the session. A refusal is no error:
// servers need not support that.
func (c *streamable) Close() error {
	c.closeOnce.Do(func() {
		c.shut()
		defer c.close()
		c.state.Lock()
		session, rev := c.session, c.revision
		c.state.Unlock()
		if session == "" {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		defer cancel()
		resp, err := c.do(ctx, c.brief, http.MethodDelete, c.url, parting(c.sessionHeader(session, rev)), nil)
		if err != nil {
			c.log.Debug("session not ended", "error", c.unreachable(err))
			return
		}
		excerpt(resp)
	})
	return nil
}
