// Package servercore is an MCP server apart from any transport: it takes
// messages from a [Conn], runs handlers, and gives frames to a [Reply].
package servercore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/seal"
	"github.com/patchbay/patchbay/mcp"
)

// Config is what a Server is made from. Package server documents the fields.
type Config struct {
	Info       mcp.Implementation
	Protocols  []string
	StateKey   []byte
	CacheTTL   time.Duration
	CacheScope mcp.CacheScope
	Limits     Limits
	Logger     *slog.Logger

	// Relay is for a server whose tools pass their calls on. Their definitions never
	// change, and so are not copied. Their handlers get arguments of any JSON type,
	// and where the server decides on tasks they do, with [Call.Defer].
	Relay bool

	CallTool       func(ctx context.Context, c *Call, args json.RawMessage) (*mcp.CallToolResult, error)
	BeforeList     func(context.Context, *Call)
	ReadResource   ReadFunc
	Complete       func(context.Context, *Call, *mcp.CompleteParams) (*mcp.Completion, error)
	Subscribe      func(ctx context.Context, c *Call, uri string) error
	Unsubscribe    func(uri string)
	OnRequest      func(ctx context.Context, c *Call, params json.RawMessage) (any, error)
	OnNotification func(ctx context.Context, conn *Conn, method string, params json.RawMessage)
}

// Limits has the fields of server.Limits.
type Limits struct {
	MessageBytes  int
	Depth         int
	InFlight      int
	PageSize      int
	Rounds        int
	Subscriptions int
	Tasks         int
	Input         time.Duration
	TaskTTL       time.Duration
	Linger        time.Duration
}

// Default sets *limit to value unless it is positive.
func Default[T int | time.Duration](limit *T, value T) {
	if *limit <= 0 {
		*limit = value
	}
}

func (l *Limits) fill() {
	Default(&l.MessageBytes, codec.DefaultMaxBytes)
	Default(&l.Depth, codec.DefaultMaxDepth)
	Default(&l.InFlight, 4096)
	Default(&l.PageSize, 2000)
	Default(&l.Rounds, 16)
	Default(&l.Subscriptions, 4096)
	Default(&l.Tasks, 4096)
	Default(&l.Input, time.Hour)
	Default(&l.TaskTTL, time.Hour)
	Default(&l.Linger, 2*time.Second)
}

// configure fills in the defaults, and reports what is wrong with the rest.
func (s *Server) configure() error {
	cfg := &s.cfg
	cfg.Limits.fill()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.CacheScope == "" {
		cfg.CacheScope = mcp.CachePrivate
	}
	var errs []error
	if cfg.CacheScope != mcp.CachePrivate && cfg.CacheScope != mcp.CachePublic {
		errs = append(errs, fmt.Errorf("CacheScope: %q is neither public nor private", cfg.CacheScope))
	}
	for _, version := range cfg.Protocols {
		if revision.Find(version) == nil {
			errs = append(errs, fmt.Errorf("Protocols: %q is none of %v", version, revision.Versions())) //nolint:staticcheck // the name of a field
		}
	}
	for _, version := range revision.Versions() {
		if len(cfg.Protocols) == 0 || slices.Contains(cfg.Protocols, version) {
			s.versions = append(s.versions, version)
			s.revisions = append(s.revisions, revision.Find(version))
		}
	}
	var err error
	if s.sealer, err = seal.New(cfg.StateKey); err != nil {
		errs = append(errs, fmt.Errorf("StateKey: %w", err))
	}
	info, err := codec.Marshal(cfg.Info)
	s.identity = append([]byte(`"`+mcp.MetaServerInfo+`":`), info...)
	errs = append(errs, err)
	return errors.Join(errs...)
}
