package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/store"
)

var (
	// ErrBusy means that another Resume has the turn. If its process has died,
	// the turn is free again after [Limits.Lease].
	ErrBusy = errors.New("agent: the turn is being resumed elsewhere")

	// ErrAnswered means that the turn is over, or that an answer is for no
	// question that is still open. [Agent.Lookup] tells where the turn stands.
	ErrAnswered = errors.New("agent: the question is no longer open")

	errNoStore = errors.New("agent: suspending a turn needs Options.Store")
)

// A Suspension is a turn that waits in the store.
type Suspension struct {
	// ID names the turn for [Agent.Resume]. It stays the same if the turn is
	// suspended again, and works only in Sessions of the same user.
	ID string `json:"id"`

	// Questions is what a person has to answer. It is empty if the turn was
	// interrupted and only needs to be resumed.
	Questions []Question `json:"questions"`
}

// Resume gives a suspended turn answers, by [Question.ID], and goes on with it
// as [Agent.Run] does. The Agent may be in any process that has the same store,
// user and servers. Questions left out stay open, and the turn is then
// suspended again after the answered calls have run.
//
// Of several racing calls exactly one goes on. The others fail with [ErrBusy]
// or [ErrAnswered]. An unknown or expired ID is [store.ErrNotFound], and an
// answer that does not fit its form, or whose edited arguments do not fit their
// tool, is an [*mcp.ValidationError]. In all these cases
// nothing has changed, and the Result has no Conversation.
//
// If a resumed turn fails or its process dies, call Resume again, with the same
// answers or none. No call is sent twice: one that had finished keeps its
// result, and for one that was running the model reads that it may have run.
func (a *Agent) Resume(ctx context.Context, id string, answers map[string]elicitation.Answer, onEvent func(Event)) (*Result, error) {
	return a.resume(ctx, id, answers, onEvent, nil)
}

// resume goes on with a turn, which must end with a value if want is set.
func (a *Agent) resume(ctx context.Context, id string, answers map[string]elicitation.Answer, onEvent func(Event), want *wanted) (*Result, error) {
	ctx, driver := state.TakeDriver(ctx)
	return a.hooked(ctx, new(Result), func(ctx context.Context) (*Result, error) {
		j, s, status, err := a.find(ctx, id, driver)
		switch {
		case err != nil:
			return nil, err
		case status == state.Finished:
			return nil, ErrAnswered
		case j != nil && j.log.Busy():
			return nil, ErrBusy
		case want != nil && !want.fits(s.Settings):
			return nil, errors.New("agent: the turn was not begun by Extract with this type")
		case status == state.Suspended && len(answers) == 0 && len(s.Questions()) > 0:
			return nil, errors.New("agent: the turn has open questions, and no answer was given")
		}
		unused, err := s.Answer(ctx, answers)
		if err != nil {
			return nil, fmt.Errorf("agent: %w", err)
		}
		if unused > 0 && status == state.Suspended {
			return nil, ErrAnswered
		}
		s.Recover()
		s.Resumed = true
		l, err := a.newLoop(s, driver, onEvent)
		if err != nil {
			return nil, err
		}
		if l.want = cmp.Or(want, l.want); j != nil {
			l.hold(j)
		}
		if err := l.save(ctx, state.Running); err != nil {
			return nil, err
		}
		return l.run(ctx)
	})
}

// find returns a stored turn. It has no journal if it comes from a driver.
func (a *Agent) find(ctx context.Context, id string, driver *state.Driver) (j *storedTurn, s *state.Turn, status state.Status, err error) {
	if driver != nil {
		return nil, driver.Turn, driver.Status, nil
	}
	if j, s, err = a.load(ctx, id); err != nil {
		return nil, nil, "", err
	}
	return j, s, j.log.Status(), nil
}

// Lookup returns where a stored turn stands, without changing it. The Result
// has a Suspension unless the turn is over. It is how a program gets back the
// questions, or the answer of a turn whose process died before passing it on.
func (a *Agent) Lookup(ctx context.Context, id string) (*Result, error) {
	ctx, driver := state.TakeDriver(ctx)
	_, s, status, err := a.find(ctx, id, driver)
	if err != nil {
		return nil, err
	}
	if status == state.Finished {
		id = ""
	}
	return resultOf(s, id), nil
}

// abandon ends the turn that conv has in the store, so that it can no longer be
// resumed, and brings conv up to date with it.
func (a *Agent) abandon(ctx context.Context, conv *Conversation) error {
	if conv.Suspended == "" {
		return nil
	}
	j, s, err := a.load(ctx, conv.Suspended)
	switch {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, errNoStore):
		conv.Suspended = ""
		return nil
	case err != nil:
		return err
	case j.log.Busy():
		return ErrBusy
	case j.log.Status() != state.Finished:
		if err := j.Save(ctx, state.Finished, s); err != nil {
			return err
		}
	}
	if conv.Suspended = ""; s.Resumed {
		*conv = *resultOf(s, "").Conversation
	}
	return nil
}
