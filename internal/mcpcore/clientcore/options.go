package clientcore

import (
	"context"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
)

// The defaults of the client's limits that are also needed outside it.
const (
	DefaultInFlight = 1024
	DefaultStart    = time.Minute
	DefaultCall     = 10 * time.Minute
)

// CallOptions is what the options of package client set. It lies here so that a
// call's record can hold them too.
//
// A *CallOptions in place of the arguments of client.Client.Call is a call that
// is ready to be sent: it has been checked against Tool.
type CallOptions struct {
	Request
	Tool      *tooldef.Def // nil for a tool that the server does not list
	Unchecked bool
	Uncached  bool
	Err       error // an option was given a bad value

	// These are for listings.
	Within *Clock              // of the call that needs it, which all its pages count against
	Unkept bool                // the caller keeps the catalogue, so the client keeps no copy
	OnTTL  func(time.Duration) // hears for how long each page stays fresh
}

// Apply fills in o. Only a call that has options pays for an allocation.
func Apply[Option ~func(*CallOptions)](o *CallOptions, opts []Option) error {
	if len(opts) == 0 {
		return nil
	}
	set := *o
	for _, opt := range opts {
		if opt != nil {
			opt(&set)
		}
	}
	*o = set
	return o.Err
}

// HandleKey finds, in the context of a call, the client.Handle that runs it.
type HandleKey struct{}

// WithoutHandle returns the context for users' code that runs within a call. The
// calls that it makes of its own are not the Handle's.
func WithoutHandle(ctx context.Context) context.Context {
	return context.WithValue(ctx, HandleKey{}, nil)
}
