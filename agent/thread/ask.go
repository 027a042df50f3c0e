package thread

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

// A question is one that the thread asks in place of the Agent: a login before the
// first step, or the form or link of a server whose call cannot be put aside. For
// the latter the turn keeps its lease, and the answer reaches it through the store.
type question struct {
	ID     string            `json:"id"`
	Server string            `json:"server"`
	Login  bool              `json:"login,omitempty"`
	Call   agent.Call        `json:"call,omitzero"`
	Params *mcp.ElicitParams `json:"params"`
}

func (q question) request() *elicitation.Request {
	return &elicitation.Request{Origin: mcp.Origin{Server: q.Server}, Params: q.Params}
}

func (q question) public() (p agent.Question, err error) {
	p = agent.Question{ID: q.ID, Call: q.Call}
	if q.Login {
		p.Login = q.Server
	}
	if q.Params != nil && q.Params.Mode == mcp.ElicitURL {
		p.Link, err = elicitation.ParseLink(q.request())
	} else {
		p.Form, err = elicitation.ParseForm(q.request())
	}
	return p, err
}

func public(questions []question) ([]agent.Question, error) {
	all := make([]agent.Question, len(questions))
	for i, q := range questions {
		var err error
		if all[i], err = q.public(); err != nil {
			return nil, fmt.Errorf("thread: question %s: %w: %w", q.ID, store.ErrDamaged, err)
		}
	}
	return all, nil
}

// answer takes answers to the questions in m.Asking.
func (m *meta) answer(ctx context.Context, answers map[string]elicitation.Answer) error {
	results := map[string]*mcp.ElicitResult{}
	maps.Copy(results, m.Answers)
	for id, answer := range answers {
		i := slices.IndexFunc(m.Asking, func(q question) bool { return q.ID == id })
		if i < 0 {
			return errNotOpen
		}
		q := m.Asking[i]
		res, err := state.Check(ctx, q.request(), answer)
		switch {
		case err != nil:
			return fmt.Errorf("thread: question %s: %w", id, err)
		case !q.Login:
			results[id] = res
		case res.Action != elicitation.Accept:
			m.Declined = append(slices.Clip(m.Declined), q.Server)
		}
		m.forget(id)
	}
	m.Answers = results
	return nil
}

func (m *meta) forget(id string) {
	m.Asking = slices.DeleteFunc(slices.Clone(m.Asking), func(q question) bool { return q.ID == id })
	m.Answers = maps.Clone(m.Answers)
	delete(m.Answers, id)
}

// waitForAnswers returns the handler that makes a turn wait at a server's question.
func waitForAnswers() elicitation.Handler {
	return agent.SuspendElicitation(elicitation.Handler{
		Form: func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
			return ask(ctx, &form.Request)
		},
		Link: func(ctx context.Context, link *elicitation.Link) (elicitation.Action, error) {
			answer, err := ask(ctx, &link.Request)
			return answer.Action, err
		},
	})
}

// An asker has the questions that a run's servers are waiting on.
type asker struct {
	mu   sync.Mutex
	open []*asked
}

type asked struct {
	question
	answer chan *mcp.ElicitResult
}

func (a *asker) add(q *asked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = append(a.open, q)
}

// remove returns the question with an ID, or nil if it is not open.
func (a *asker) remove(id string) (q *asked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.open, func(q *asked) bool { return q.ID == id }); i >= 0 {
		q = a.open[i]
		a.open = slices.Delete(a.open, i, i+1)
	}
	return q
}

func (a *asker) questions() []agent.Question {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []agent.Question
	for _, q := range a.open {
		p, _ := q.public() // the handler was given it parsed
		all = append(all, p)
	}
	return all
}

// ask puts a server's question to the user of the turn that made the call.
func ask(ctx context.Context, req *elicitation.Request) (elicitation.Answer, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok || r.ctx.Err() != nil {
		return elicitation.Answer{Action: elicitation.Cancel}, nil
	}
	q := &asked{answer: make(chan *mcp.ElicitResult, 1), question: question{
		ID: "ask-" + rand.Text()[:10], Server: req.Origin.Server, Call: r.callOf(req.Origin), Params: req.Params,
	}}
	defer func() {
		r.withdraw(q.ID)
		_ = r.commit(func(m *meta) { m.forget(q.ID) }) // or it goes when the run ends
	}()
	// It is stored before a follower hears of it, who may answer at once.
	err := r.commit(func(m *meta) {
		m.forget(q.ID)
		m.Asking = append(m.Asking, q.question)
	})
	if err != nil {
		return elicitation.Answer{}, err
	}
	r.asker.add(q)
	r.publish(statusChange(Waiting, nil, r.asker.questions()...))
	select {
	case res := <-q.answer:
		return answerOf(res)
	case <-ctx.Done():
		return elicitation.Answer{}, ctx.Err()
	case <-r.ctx.Done():
		return elicitation.Answer{Action: elicitation.Cancel}, nil
	}
}

// answerOf keeps the values as JSON, so that numbers stay exact.
func answerOf(res *mcp.ElicitResult) (elicitation.Answer, error) {
	answer := elicitation.Answer{Action: res.Action, Values: map[string]any{}}
	var values map[string]json.RawMessage
	if len(res.Content) > 0 {
		if err := json.Unmarshal(res.Content, &values); err != nil {
			return answer, err
		}
	}
	for name, value := range values {
		answer.Values[name] = value
	}
	return answer, nil
}

// callOf returns the running call that a question comes from, as far as that is known.
func (r *run) callOf(origin mcp.Origin) agent.Call {
	call := agent.Call{Name: origin.Server + ":" + origin.Name}
	r.lease.stage(func(d *draft) {
		running := slices.DeleteFunc(slices.Clone(d.turn.Calls), func(c *state.Call) bool {
			return c.Phase != state.Started || origin.Name != "" && c.Name != call.Name
		})
		if len(running) == 1 {
			call = agent.Call{ID: running[0].ID, Name: running[0].Name, Arguments: running[0].Arguments}
		}
	})
	return call
}

func (r *run) deliver(answers map[string]*mcp.ElicitResult) {
	for id, res := range answers {
		if q := r.withdraw(id); q != nil {
			q.answer <- res
		}
	}
}

func (r *run) withdraw(id string) *asked {
	q := r.asker.remove(id)
	if q != nil && r.ctx.Err() == nil && len(r.asker.questions()) == 0 {
		r.publish(statusChange(Running, nil))
	}
	return q
}
