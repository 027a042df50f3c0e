package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// The pace of each kind of work, and the time after which a call has hung.
const (
	callEvery    = 40 * time.Millisecond // for each server
	cancelEvery  = 200 * time.Millisecond
	sessionEvery = 500 * time.Millisecond
	killEvery    = 900 * time.Millisecond
	serviceEvery = 500 * time.Millisecond // for each kind of work on the service
	patience     = 30 * time.Second
)

// largeText is the size of one call in twenty.
const largeText = 32 << 10

// load runs one round, and returns the 99th percentile of the times of the calls
// to steady servers. Those of the victims would only show how long a restart takes.
func (r *rig) load(ctx context.Context, length time.Duration) time.Duration {
	round, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	var workers sync.WaitGroup
	every := func(pace time.Duration, work func()) {
		workers.Go(func() {
			for sleep(round, pace/2+rand.N(pace)) {
				work()
			}
		})
	}
	times := make([][]time.Duration, len(r.steady))
	for i, name := range r.steady {
		every(callEvery, func() {
			began := time.Now()
			r.call(ctx, r.session, name)
			times[i] = append(times[i], time.Since(began))
		})
	}
	for _, name := range r.victims {
		every(callEvery, func() { r.call(ctx, r.session, name) })
	}
	every(cancelEvery, func() { r.giveUp(ctx) })
	every(sessionEvery, func() { r.visit(ctx) })
	every(killEvery, func() { r.kill(ctx) })
	for _, work := range []func(context.Context) error{r.service.converse, r.service.visit, r.service.reload} {
		every(serviceEvery, func() {
			if err := work(ctx); err != nil {
				r.fault(err)
			}
		})
	}
	workers.Wait()

	all := slices.Concat(times...)
	if slices.Sort(all); len(all) == 0 {
		return 0
	}
	return all[len(all)*99/100]
}

// prime fills the buffers that are bounded by size, such as a server's replay
// buffer. In a short run they would still be filling after the warm-up.
func (r *rig) prime(ctx context.Context) {
	for _, name := range r.steady {
		for range 64 {
			if result := r.session.Call(ctx, name+":report", arguments{strings.Repeat(".", largeText)}); result.Err != nil {
				r.fault(result.Err)
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func pick(from []string) string { return from[rand.N(len(from))] }

func (r *rig) call(ctx context.Context, s *session.Session, name string) {
	tool, text := pick(workTools), fmt.Sprint(r.calls.Add(1))
	if tool == "ask" && strings.HasSuffix(name, "2024-11-05") {
		tool = "echo" // that revision has no elicitation
	}
	if rand.N(20) == 0 {
		text += strings.Repeat(".", largeText)
	}
	result := s.Call(ctx, name+":"+tool, arguments{text}, client.WithTimeout(patience), client.WithProgress(func(mcp.Progress) {}))
	switch {
	case result.Outcome == client.OK && result.Text() == text:
	case slices.Contains(r.victims, name) && result.Outcome == client.ProtocolError && errors.Is(result.Err, client.ErrDisconnected):
		r.lost.Add(1)
	default:
		r.fault(fmt.Errorf("%s:%s: %s: %.200s", name, tool, result.Outcome, result.Text()))
	}
}

// giveUp cancels a call, which the server must then let go of.
func (r *rig) giveUp(ctx context.Context) {
	name := pick(r.steady)
	handle := r.session.Start(ctx, name+":hang", nil)
	sleep(ctx, 50*time.Millisecond)
	handle.Cancel("enough")
	if result := handle.Wait(ctx); result.Outcome != client.Canceled {
		r.fault(fmt.Errorf("%s: a canceled call ended as %s: %s", name, result.Outcome, result.Text()))
	}
}

// visit is a new user's short Session, which is closed with a call under way.
func (r *rig) visit(ctx context.Context) {
	only := []string{pick(r.steady), pick(r.victims)}
	s, err := r.host.Connect(ctx, &host.SessionOptions{Only: only})
	if err != nil {
		r.fault(err)
		return
	}
	defer s.Close()
	r.sessions.Add(1)
	s.Start(ctx, only[0]+":hang", nil)
	for _, name := range only {
		r.call(ctx, s, name)
	}
}

// kill has a victim send itself SIGKILL.
func (r *rig) kill(ctx context.Context) {
	if result := r.session.Call(ctx, pick(r.victims)+":die", nil, client.WithTimeout(patience)); result.MayHaveRun {
		r.kills.Add(1)
	}
}
