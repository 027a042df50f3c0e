package contain

import (
	"context"
	"log/slog"
)

// Logger returns a Logger whose handler fails where that of l panics. For nil it
// returns a silent one.
func Logger(l *slog.Logger) *slog.Logger {
	if l == nil {
		return slog.New(slog.DiscardHandler)
	}
	if _, done := l.Handler().(safeHandler); done || l.Handler() == slog.DiscardHandler {
		return l
	}
	return slog.New(safeHandler{l.Handler()})
}

type safeHandler struct{ handler slog.Handler }

// Enabled is true after a panic, so that Handle gets to fail where it can say so.
func (h safeHandler) Enabled(ctx context.Context, level slog.Level) (enabled bool) {
	return Call(func() { enabled = h.handler.Enabled(ctx, level) }) != nil || enabled
}

func (h safeHandler) Handle(ctx context.Context, r slog.Record) (err error) {
	defer Recover(&err)
	return h.handler.Handle(ctx, r)
}

func (h safeHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	_ = Call(func() { h.handler = h.handler.WithAttrs(attrs) }) // else it goes on without them
	return h
}

func (h safeHandler) WithGroup(name string) slog.Handler {
	_ = Call(func() { h.handler = h.handler.WithGroup(name) }) // else it goes on without it
	return h
}
