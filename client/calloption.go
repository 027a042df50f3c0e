package client

import (
	"fmt"
	"maps"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// A CallOption adjusts one call. The functions of this package make them. Of two
// that conflict, the later wins.
type CallOption func(*callOptions)

type callOptions = clientcore.CallOptions

// WithProgress has f called as the call advances. Its calls come one at a time,
// with rising progress, and never after the result.
func WithProgress(f func(mcp.Progress)) CallOption {
	return func(o *callOptions) { o.OnProgress = f }
}

// WithTimeout allows the call d in all, in place of [Limits].Call and, unless
// [WithIdleTimeout] is given too, of [Limits].Idle. Unlike a context's deadline,
// it does not count the time spent waiting for a person. It does count the wait
// for a slot, and any listing that the call needs.
func WithTimeout(d time.Duration) CallOption {
	return func(o *callOptions) { o.Total = d }
}

// WithIdleTimeout allows the call d without progress, in place of [Limits].Idle.
func WithIdleTimeout(d time.Duration) CallOption {
	return func(o *callOptions) { o.Idle = d }
}

// WithMeta adds to the request's _meta. The keys through which the client speaks
// for itself, such as its version and the progress token, are ignored.
func WithMeta(meta mcp.Meta) CallOption {
	return func(o *callOptions) {
		for key, value := range meta {
			if err := codec.Valid(value, codec.DefaultMaxDepth); err != nil {
				o.Err = fmt.Errorf("_meta key %q: %w", key, err)
			}
		}
		if o.Meta == nil {
			o.Meta = mcp.Meta{}
		}
		maps.Copy(o.Meta, meta)
	}
}

// WithLog has f called with the server's log messages for this call, from level
// up. A message that cannot be told to be this call's becomes an [Event]. Servers
// up to 2025-11-25 have one level for all calls: see [Client.SetLogLevel].
func WithLog(level mcp.LogLevel, f func(mcp.LogMessage)) CallOption {
	return func(o *callOptions) {
		o.LogLevel, o.OnLog = level, f
		if level != "" && level.Severity() < 0 {
			o.Err = fmt.Errorf("%q is not a log level", level)
		}
	}
}

// WithHandlers has h answer the server's requests during this call, in place of
// [Options].Handlers.
//
// On a connection that several users share, the pointer tells them apart: give
// each user one, and keep to it. Questions and private cached results never pass
// from one to another. A server up to 2025-11-25 is told the capabilities of
// Options.Handlers, and outside Streamable HTTP it does not say which call a
// question is for: it is declined if calls of several users may be under way.
func WithHandlers(h *Handlers) CallOption {
	return func(o *callOptions) {
		if h != nil {
			o.Responder = (*responder)(h)
		}
	}
}

// WithTask asks a 2025-11-25 server to run the call as a task, if the tool allows
// it. A tool that requires it is run so anyway, and later servers decide alone.
func WithTask() CallOption {
	return func(o *callOptions) { o.AsTask = true }
}

// WithResume takes up the call that cp was made from, in this process or another.
// The tool and arguments must be the same as then.
func WithResume(cp *Checkpoint) CallOption {
	return func(o *callOptions) {
		switch {
		case cp == nil:
		case cp.Version != checkpointVersion:
			o.Err = fmt.Errorf("the checkpoint has format version %d, and this program reads version %d", cp.Version, checkpointVersion)
		default:
			o.Resume = &clientcore.Checkpoint{TaskID: cp.TaskID, State: cp.State, Requests: cp.Requests, Responses: cp.Responses}
		}
	}
}

// WithoutChecks sends a call although the server does not list the tool, or the
// arguments do not fit its schema, and takes its output as it comes.
func WithoutChecks() CallOption {
	return func(o *callOptions) { o.Unchecked = true }
}

// WithoutCache asks the server even if a cached listing or resource is fresh.
func WithoutCache() CallOption {
	return func(o *callOptions) { o.Uncached = true }
}
