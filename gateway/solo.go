package gateway

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// A solo is the only client of a desk, as on stdio. What an upstream says outside
// any call is that client's. At a desk without one it is nobody's, so the methods
// work on nil.
type solo struct {
	server   atomic.Pointer[servercore.Server] // nil while the upstreams connect
	watchers watchers                          // of its roots
}

// conn returns the client's connection, or nil.
func (s *solo) conn() *servercore.Conn {
	if s == nil || s.server.Load() == nil {
		return nil
	}
	for _, conn := range s.server.Load().Conns() {
		return conn
	}
	return nil
}

// ask takes the questions that belong to no call.
func (s *solo) ask(ctx context.Context, q *question) ([]byte, error) {
	if conn := s.conn(); conn != nil {
		return conn.Wait(ctx, q.request)
	}
	return nil, errNobody
}

// notified tells the upstreams when the client has come, or has other roots.
func (s *solo) notified(_ context.Context, _ *servercore.Conn, method string, _ json.RawMessage) {
	if method == mcp.NotifyInitialized || method == mcp.NotifyRootsChanged {
		s.watchers.tell()
	}
}
