package clientcore

import (
	"context"
	"time"
)

// The defaults of the client's limits that package session also goes by.
const (
	DefaultInFlight = 1024
	DefaultIdle     = time.Minute
	DefaultCall     = 10 * time.Minute
)

// CallOptions is what the options of package client set. It lies here so that
// package session can read them too.
type CallOptions struct {
	Request
	Unchecked bool
	Uncached  bool
	OnTTL     func(time.Duration) // hears for how long each fetched result stays fresh
	Err       error               // an option was given a bad value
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
