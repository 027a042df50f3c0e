package state

import (
	"context"
	"errors"
	"time"
)

// A Status says who, if anyone, has a stored turn.
type Status string

// The statuses.
const (
	Suspended   Status = "suspended"   // nobody: it waits for answers
	Running     Status = "running"     // one process
	Interrupted Status = "interrupted" // nobody: it failed or paused, and can be resumed
	Finished    Status = "finished"    // nobody, for good
)

// A Journal stores a turn as it goes.
type Journal interface {
	// Save is called on the turn's goroutine: with Running once the turn has its
	// message or its answers, after each step of the model, before calls are sent
	// and after each result; and last with another status. Two of these that
	// follow at once are one. It must not keep t, and must work although ctx has
	// ended. An error ends the turn.
	Save(ctx context.Context, status Status, t *Turn) error
}

// ErrPaused ends a turn whose [Driver] asked for a pause.
var ErrPaused = errors.New("agent: the turn is paused")

// A Driver takes over the storage of one turn from the Agent, which then holds no
// lease and writes no turn of its own. Give it to Do, Resume or Lookup through
// [Drive].
type Driver struct {
	// ID is that of the turn's Suspension.
	ID      string
	Journal Journal

	// StoresEvents has a call's last event come before the Save of its result, so
	// that the Journal can write both at once.
	StoresEvents bool

	// Turn and Status are what was last saved, for Resume and Lookup. Resume
	// changes Turn, also if it fails.
	Turn   *Turn
	Status Status

	// Pause, if set, is asked after the first Save, after each step of the model
	// that makes calls, and when those have ended. True ends the turn there with
	// ErrPaused, as Interrupted.
	Pause func() bool

	// Login, if set, is asked when a call was not sent because its server needs a
	// login. An address suspends the turn with a link, and "" fails the call.
	Login func(ctx context.Context, server string, cause error) (url string)

	// Results is what the keys of kept results start with in the Agent's store,
	// and ResultTTL how long they last. Zero is for good.
	Results   string
	ResultTTL time.Duration
}

type driverKey struct{}

// Drive returns a context that hands d to the next turn.
func Drive(ctx context.Context, d *Driver) context.Context {
	return context.WithValue(ctx, driverKey{}, d)
}

// TakeDriver returns the Driver of ctx, or nil, and a context without it: a turn
// that one of the tools starts is not the driven one.
func TakeDriver(ctx context.Context) (context.Context, *Driver) {
	d, _ := ctx.Value(driverKey{}).(*Driver)
	if d != nil {
		ctx = Drive(ctx, nil)
	}
	return ctx, d
}
