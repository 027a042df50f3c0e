package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/kept"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
)

// A scope is what the parts of a running turn share: its state and limits, and
// its ways out to the program and the store. It stays on the turn's goroutine.
type scope struct {
	agent   *Agent
	state   *state.Turn
	limits  Limits
	driver  state.Driver // without a Journal while the turn is not stored
	results kept.Results
	canWait bool // the turn can be suspended
	onEvent func(Event)
	fail    context.CancelCauseFunc

	approve func(context.Context, Call) error
	vouches bool // a yes of approve counts as the approval that policy demands

	// In the turn of a sub-agent: the call that it runs within, and its name.
	within *running
	name   string
}

// newScope takes the driver from whoever stores the turn, if that is not the Agent.
func (a *Agent) newScope(s *state.Turn, driver *state.Driver, onEvent func(Event)) (*scope, error) {
	sc := &scope{
		agent: a, state: s, limits: a.opts.Limits, onEvent: onEvent, approve: a.opts.Approve, vouches: true,
		canWait: driver != nil || a.opts.Store != nil,
	}
	if s.Settings.Limits != nil {
		var own Limits
		err := json.Unmarshal(s.Settings.Limits, &own)
		if err == nil {
			sc.limits, err = own.or(a.given).withDefaults()
		}
		if err != nil {
			return nil, fmt.Errorf("the turn's limits: %w", err)
		}
	}
	if driver != nil {
		sc.driver = *driver
	}
	sc.results = kept.Results{Shelf: &a.recent, ShownBytes: sc.limits.ResultBytes, KeptBytes: sc.limits.KeptBytes}
	switch {
	case a.opts.Store == nil:
	case sc.driver.Results != "":
		sc.results.Shelf = kept.Stored{Store: a.opts.Store, Prefix: driver.Results, TTL: driver.ResultTTL}
	default:
		sc.results.Shelf = kept.Stored{Store: a.opts.Store, Prefix: journal.ResultsOf(a.session.User()), TTL: a.opts.Limits.Retention}
	}
	return sc, nil
}

// save records the turn, if it is stored.
func (s *scope) save(ctx context.Context, status state.Status) error {
	if s.driver.Journal == nil {
		return nil
	}
	return guard("the store", func() error { return s.driver.Journal.Save(ctx, status, s.state) })
}

func (s *scope) paused() bool { return s.driver.Pause != nil && s.driver.Pause() }

func (s *scope) emit(e Event) {
	if s.onEvent == nil {
		return
	}
	if s.within != nil {
		e.Agent, e.Parent = cmp.Or(e.Agent, s.name), cmp.Or(e.Parent, s.within.id)
	}
	if err := guard("the event handler", func() error { s.onEvent(e); return nil }); err != nil {
		s.onEvent = nil
		s.fail(err)
	}
}

// spend counts a model call toward this turn and those that it runs within.
func (s *scope) spend(usage llm.Usage, tokens int) {
	s.state.Usage, s.state.Spent = s.state.Usage.Add(usage), s.state.Spent+tokens
	if s.within != nil {
		s.within.inParent(func(parent *scope) { parent.spend(usage, tokens) })
	}
}

// tokensLeft returns what the tightest budget of those turns has left, and that budget.
func (s *scope) tokensLeft() (left, budget int) {
	left = math.MaxInt
	if s.within != nil {
		s.within.inParent(func(parent *scope) { left, budget = parent.tokensLeft() })
	}
	if own := s.limits.TurnTokens; own > 0 && own-s.state.Spent < left {
		return own - s.state.Spent, own
	}
	return left, budget
}
