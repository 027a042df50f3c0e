package clientcore

import (
	"context"
	"log/slog"

	"github.com/patchbay/patchbay/internal/mcpcore/transport"
)

// LevelTraffic is the level at which whole messages are logged, secrets and all,
// for patchbay --trace to redact. A handler asks for them by being enabled at this
// level and not at the next, which no handler with a threshold is.
const LevelTraffic = slog.LevelDebug - 100

// The messages of the records at LevelTraffic. Each has the attribute "data".
const (
	TrafficSent     = "sent"
	TrafficReceived = "received"
	TrafficFailed   = "failed"
)

func wantsTraffic(l *slog.Logger) bool {
	ctx := context.Background()
	return l.Enabled(ctx, LevelTraffic) && !l.Enabled(ctx, LevelTraffic+1)
}

func (c *Conn) logTraffic(what, data string) {
	c.cfg.Logger.Log(context.Background(), LevelTraffic, what, "data", data)
}

// tapped is a transport whose outgoing messages are logged.
type tapped struct {
	transport.Conn
	of *Conn
}

func (t tapped) Send(ctx context.Context, m *transport.Message) error {
	t.of.logTraffic(TrafficSent, string(m.Data))
	return t.Conn.Send(ctx, m)
}
