package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
)

// Audit configures the record that is logged for each call, refused ones too.
// It has the user, the tool, the arguments and the outcome, but never the
// result or a server's words, either of which may repeat a secret.
type Audit struct {
	// Logger gets the records, at level Info. Without it there is no audit.
	Logger *slog.Logger
	// Redact adds to the words that make an argument's key look like a
	// credential. Case and punctuation are ignored.
	Redact []string
	// MaxBytes is the size at which the arguments are cut. The default is 4 KiB.
	MaxBytes int
	// Strict also records each call before it is sent, and refuses the call if that
	// fails. By default a record that cannot be written stops no call. Either way
	// the failure goes to [Options.Logger], and is a [Problem] event.
	Strict bool
}

// RecordRefusal adds a call to the audit that its caller has refused by itself, as
// an agent does when a person says no. Nothing is sent.
func (s *Session) RecordRefusal(ctx context.Context, name string, args json.RawMessage, r client.Result) {
	if s.opts.Audit.Logger == nil {
		return
	}
	if _, tool := s.table.Load().route(name); tool != nil {
		name = tool.QualifiedName
	}
	s.audit(ctx, &call.Record{Name: name, Arguments: args}, r, 0)
}

func (s *Session) announce(ctx context.Context, r *call.Record) error {
	if err := s.record(ctx, "sending tool call", r); err != nil {
		return fmt.Errorf("%w: %w", client.ErrRefused, err)
	}
	return nil
}

func (s *Session) audit(ctx context.Context, r *call.Record, result client.Result, took time.Duration) {
	attrs := []slog.Attr{
		slog.String("outcome", result.Outcome.String()),
		slog.Bool("may_have_run", result.MayHaveRun || result.Value != nil),
		slog.Duration("duration", took),
	}
	if cause := classify(result.Err); cause != "" {
		attrs = append(attrs, slog.String("cause", cause))
	}
	_ = s.record(ctx, "tool call", r, attrs...) // it has been reported, and the call is over
}

// record writes one record, and reports a failure. It calls the handler itself,
// since a Logger drops the handler's error.
func (s *Session) record(ctx context.Context, message string, r *call.Record, more ...slog.Attr) (err error) {
	audit := &s.opts.Audit
	ctx = context.WithoutCancel(ctx) // a canceled call is recorded too
	if handler := audit.Logger.Handler(); handler.Enabled(ctx, slog.LevelInfo) {
		record := slog.NewRecord(time.Now(), slog.LevelInfo, message, 0)
		record.AddAttrs(slog.String("user", s.opts.User), slog.String("tool", r.Name), slog.String("arguments", audit.redact(r.Arguments)))
		if record.AddAttrs(more...); r.Approved {
			record.AddAttrs(slog.Bool("approved", true))
		}
		err = handler.Handle(ctx, record)
	} else if audit.Strict {
		err = errors.New("its Logger drops records at level Info")
	}
	if err != nil {
		err = fmt.Errorf("the audit could not record a call of %q: %w", r.Name, err)
		s.opts.Logger.ErrorContext(ctx, "an audit record was lost", "user", s.opts.User, "error", err)
		s.notify(Event{Kind: Problem, Err: err})
	}
	return err
}

// classify names the kind of an error without quoting it.
func classify(err error) string {
	if refusal, ok := errors.AsType[*PolicyError](err); ok {
		return "policy:" + string(refusal.Rule)
	}
	if _, ok := errors.AsType[*mcp.ValidationError](err); ok {
		return "invalid"
	}
	if remote, ok := errors.AsType[*mcp.Error](err); ok {
		return fmt.Sprintf("code:%d", remote.Code)
	}
	switch {
	case errors.Is(err, client.ErrRefused):
		return "refused"
	case errors.Is(err, client.ErrUnknownTool):
		return "unknown_tool"
	case errors.Is(err, client.ErrDisconnected):
		return "disconnected"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return ""
}
