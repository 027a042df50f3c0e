package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Options configure a [Client]. The zero value works.
type Options struct {
	// Name is the host's name for the server, in errors, logs and [mcp.Origin].
	Name string
	// Info is what the server is told of the host. The default name is "patchbay",
	// and the default version is "0".
	Info mcp.Implementation
	// Extensions are announced among the client's capabilities, in every revision.
	// Each key names an extension, and its value is a JSON object of settings. By
	// default the client announces only the extensions that it handles by itself.
	Extensions mcp.Fields

	// Protocol, if set, is the revision to offer, in place of detecting the
	// server's era. A server may still answer a handshake with an older one.
	Protocol string
	// ProtocolHint is the revision that the server spoke last time. It saves the
	// probe, and the client still finds out if it no longer holds.
	ProtocolHint string

	// Handlers answer the server's requests for input, and decide which
	// capabilities are advertised.
	Handlers Handlers

	// OnEvent is given one event at a time, in order. If it falls far behind,
	// events are dropped and a Problem says so; changes to lists are never lost.
	OnEvent func(Event)

	// OnRequest answers requests outside the protocol, which servers can send up
	// to 2025-11-25. The result must encode to a JSON object. An *mcp.Error goes
	// to the server as it is; the text of any other error does not.
	OnRequest func(ctx context.Context, method string, params json.RawMessage) (any, error)

	// Fingerprint, if set, identifies the credentials now in use. A private
	// result is served from the cache only under the same fingerprint.
	Fingerprint func() string

	Limits Limits
	// Logger gets diagnostics. The default is silent.
	Logger *slog.Logger
}

// Limits bound what a server can cost. A zero field takes its default. Going over a
// limit gives an error with an [*mcp.LimitError].
type Limits struct {
	// MessageBytes bounds one message, sent or received. The default is 64 MiB.
	MessageBytes int
	// Depth bounds the nesting of JSON. The default is 512.
	Depth int
	// InFlight bounds the requests that are at the server at once. Further ones wait
	// for a slot. The default is 1,024.
	InFlight int
	// Pages bounds the pages of one listing. The default is 1,000.
	Pages int
	// Rounds bounds how often one call may ask for input. The default is 16.
	Rounds int
	// CacheBytes bounds the cached results. The default is 16 MiB, and a negative
	// value turns the cache off.
	CacheBytes int

	// Start is the time for the server to start and answer. The default is a minute.
	Start time.Duration
	// Probe is the wait for an answer to server/discover, after which initialize is
	// sent too. The default is 2 seconds.
	Probe time.Duration
	// Idle is the time for a call without progress. The default is a minute.
	Idle time.Duration
	// Call is the time for a call in all. The default is 10 minutes.
	Call time.Duration
	// Person is the time for a handler's answer, which counts toward neither Idle nor
	// Call. The default is 10 minutes.
	Person time.Duration
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.MessageBytes, l.Depth, l.InFlight, l.Pages, l.Rounds) < 0 || min(l.Start, l.Probe, l.Idle, l.Call, l.Person) < 0 {
		return l, fmt.Errorf("a limit is negative: %+v", l)
	}
	return Limits{
		MessageBytes: cmp.Or(l.MessageBytes, codec.DefaultMaxBytes),
		Depth:        cmp.Or(l.Depth, codec.DefaultMaxDepth),
		InFlight:     cmp.Or(l.InFlight, clientcore.DefaultInFlight),
		Pages:        cmp.Or(l.Pages, 1000),
		Rounds:       cmp.Or(l.Rounds, 16),
		CacheBytes:   cmp.Or(l.CacheBytes, 16<<20),
		Start:        cmp.Or(l.Start, clientcore.DefaultStart),
		Probe:        cmp.Or(l.Probe, 2*time.Second),
		Idle:         cmp.Or(l.Idle, time.Minute),
		Call:         cmp.Or(l.Call, clientcore.DefaultCall),
		Person:       cmp.Or(l.Person, 10*time.Minute),
	}, nil
}
