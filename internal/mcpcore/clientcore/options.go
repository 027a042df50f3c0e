package clientcore

import "time"

// CallOptions is what the options of package client set. It lies here so that
// package session can read them too.
type CallOptions struct {
	Request
	Unchecked bool
	Uncached  bool
	OnTTL     func(time.Duration) // hears for how long each fetched result stays fresh
	Err       error               // an option was given a bad value
}

// HandleKey finds, in the context of a call, the client.Handle that runs it. Code
// that may make calls of its own is given a context in which it finds nil.
type HandleKey struct{}
