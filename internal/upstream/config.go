package upstream

import (
	"cmp"
	"context"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/store"
)

// Config describes a server. Its fields mean what they do in package session.
type Config struct {
	Endpoint client.Endpoint
	Prepare  func(context.Context, *client.Endpoint) error
	// Client has the server's name, and needs a Logger.
	Client      client.Options
	Supervision Supervision
	PerSecond   float64
	Burst       int

	Shared  bool
	User    string
	Store   store.Store
	Commons *Commons
	Err     error
}

// Supervision is session.Supervision.
type Supervision struct {
	Lazy                   bool
	IdleStop               time.Duration
	Backoff, MaxBackoff    time.Duration
	MaxRestarts            int
	Stable, Hang, Cooldown time.Duration
}

func (s Supervision) withDefaults() Supervision {
	s.Backoff = cmp.Or(s.Backoff, 100*time.Millisecond)
	s.MaxBackoff = max(s.Backoff, cmp.Or(s.MaxBackoff, 30*time.Second))
	s.MaxRestarts = cmp.Or(s.MaxRestarts, 5)
	s.Stable = cmp.Or(s.Stable, 10*time.Second)
	s.Hang = cmp.Or(s.Hang, time.Minute)
	s.Cooldown = cmp.Or(s.Cooldown, 5*time.Minute)
	return s
}

func (c *Config) remote() bool { return c.Endpoint.URL != "" }

// discreet takes a shared server's standard error out of err. Servers log what
// they are asked, and the text of an error goes to a user or a model.
func (c *Config) discreet(err error) error {
	if !c.Shared {
		return err
	}
	return clientcore.WithoutStderr(err)
}
