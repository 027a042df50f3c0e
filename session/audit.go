package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/secret"
	"github.com/patchbay/patchbay/mcp"
)

const (
	redacted          = "[redacted]"
	defaultAuditBytes = 4 << 10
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
	// MaxBytes is the size at which the arguments are cut.
	MaxBytes int
}

// RecordRefusal adds a call to the audit that its caller has refused by itself, as
// an agent does when a person says no. Nothing is sent.
func (s *Session) RecordRefusal(ctx context.Context, name string, args json.RawMessage, r client.Result) {
	if _, e := s.table.Load().route(name); e != nil {
		name = e.tool.QualifiedName
	}
	s.opts.Audit.record(ctx, &Call{User: s.opts.User, Tool: Tool{QualifiedName: name}, Arguments: args}, nil, r, 0)
}

func (a Audit) record(ctx context.Context, call *Call, sent *delivery, r client.Result, took time.Duration) {
	if a.Logger == nil {
		return
	}
	args := call.Arguments
	if sent != nil {
		args = sent.args
	}
	attrs := []slog.Attr{
		slog.String("user", call.User),
		slog.String("tool", call.Tool.QualifiedName),
		slog.String("arguments", a.redact(args)),
		slog.String("outcome", r.Outcome.String()),
		slog.Bool("may_have_run", r.MayHaveRun || r.Value != nil),
		slog.Duration("duration", took),
	}
	if sent != nil && sent.approved != nil {
		attrs = append(attrs, slog.Bool("approved", true))
	}
	if cause := classify(r.Err); cause != "" {
		attrs = append(attrs, slog.String("cause", cause))
	}
	a.Logger.LogAttrs(ctx, slog.LevelInfo, "tool call", attrs...)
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

func (a Audit) redact(args []byte) string {
	tree, err := decodeTree(args)
	if err != nil {
		return ""
	}
	data, err := json.Marshal(a.scrub(tree))
	if err != nil {
		return ""
	}
	if limit := max(cmp.Or(a.MaxBytes, defaultAuditBytes), 0); len(data) > limit {
		return fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(string(data[:limit]), ""), len(data))
	}
	return string(data)
}

func (a Audit) scrub(value any) any {
	switch v := value.(type) {
	case map[string]any:
		// Headers and variables often come as {"name": "X-Api-Key", "value": …}.
		pair := false
		for k, inner := range v {
			if name, ok := inner.(string); ok && (strings.EqualFold(k, "name") || strings.EqualFold(k, "key")) {
				pair = pair || secret.IsKey(name, a.Redact)
			}
		}
		for k, inner := range v {
			if secret.IsKey(k, a.Redact) || pair && strings.EqualFold(k, "value") {
				v[k] = redacted
			} else {
				v[k] = a.scrub(inner)
			}
		}
	case []any:
		for i, inner := range v {
			v[i] = a.scrub(inner)
		}
	case string:
		// Models often pass an object as a string of JSON.
		if text := strings.TrimSpace(v); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			if tree, err := decodeTree([]byte(text)); err == nil && json.Valid([]byte(text)) {
				if data, err := json.Marshal(a.scrub(tree)); err == nil {
					return string(data)
				}
			}
		}
	}
	return value
}
