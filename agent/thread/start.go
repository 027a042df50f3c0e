package thread

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

const maxMessageIDBytes = 256

// Input is what sets a thread going: a message, answers, or neither.
type Input struct {
	// Message starts a new turn, as in [Threads.Send].
	Message llm.Message
	// ID names the message, in at most 256 bytes of UTF-8. A message whose ID the
	// thread already has starts nothing, so it is safe to send again when a reply
	// was lost. The default is a random one.
	ID string

	// Answers are as for [Threads.Answer]. With neither a message nor answers,
	// the turn is retried.
	Answers map[string]elicitation.Answer
}

func (in *Input) hasMessage() bool { return len(in.Message.Parts) > 0 }

func (in *Input) validate() error {
	switch {
	case !in.hasMessage():
		return nil
	case len(in.Answers) > 0:
		return invalid("/answers", "not", "the input has both a message and answers")
	case len(in.ID) > maxMessageIDBytes:
		return overLimit("bytes in a message's ID", maxMessageIDBytes)
	case !utf8.ValidString(in.ID):
		return invalid("/id", "format", "the message's ID is not UTF-8")
	case in.Message.Role != llm.RoleUser:
		return invalid("/message/role", "const", fmt.Sprintf("the message has the role %.40q, not the user's", in.Message.Role))
	case (&agent.Conversation{Messages: []llm.Message{in.Message}}).Validate() != nil:
		return invalid("/message/parts", "enum", "the message has a tool call or a reply to one")
	case !slices.ContainsFunc(in.Message.Parts, func(p llm.Part) bool { return p.Type != llm.PartText || strings.TrimSpace(p.Text) != "" }):
		return invalid("/message", "minLength", "the message is blank")
	}
	return nil
}

func invalid(path, keyword, message string) error {
	return fmt.Errorf("thread: %w", state.Invalid(path, keyword, message))
}

func overLimit(limit string, most int) error {
	return fmt.Errorf("thread: %w", &mcp.LimitError{Limit: limit, Max: int64(most)})
}

// Send adds the user's message to a thread, which it creates if need be, and
// waits until the turn ends or has questions. An earlier turn that was not over
// is abandoned, and its calls that waited never run. While a turn is running,
// Send fails with [ErrBusy]. It refuses a message of blank text, and with one that has
// no parts it is [Threads.Retry].
//
// If onEvent is not nil it gets the turn's events in order, on the caller's
// goroutine. The turn never waits for it, and goes on if ctx ends: it keeps only
// the values of ctx.
//
// The Result is never nil. It has no Conversation if the message was not taken
// or the turn was not seen to its end.
func (t *Threads) Send(ctx context.Context, key Key, message llm.Message, onEvent func(agent.Event)) (*agent.Result, error) {
	return t.do(ctx, key, Input{Message: message}, onEvent)
}

// Answer gives a waiting turn answers, by [agent.Question.ID], and goes on as
// [Threads.Send] does. Questions left out stay open. Of several racing calls
// exactly one goes on, and the others fail with [ErrBusy] or [ErrAnswered]. An
// answer that does not fit is an [*mcp.ValidationError], and changes nothing.
//
// A question with a Login has a link for the user to visit. Accept it after
// [host.Host.FinishLogin], or decline it to go on without that server. Without
// answers, Answer is [Threads.Retry].
func (t *Threads) Answer(ctx context.Context, key Key, answers map[string]elicitation.Answer, onEvent func(agent.Event)) (*agent.Result, error) {
	return t.do(ctx, key, Input{Answers: answers}, onEvent)
}

// Retry goes on with a turn that is [Failed], [Stopped] or [Interrupted], or that
// waits for a login, as [Threads.Send] does. No call is sent twice. It fails with
// [ErrBusy] until a dead replica's lease has ended, and with [ErrAnswered] if the
// turn is [Done].
func (t *Threads) Retry(ctx context.Context, key Key, onEvent func(agent.Event)) (*agent.Result, error) {
	return t.do(ctx, key, Input{}, onEvent)
}

// Start is [Threads.Send], [Threads.Answer] or [Threads.Retry] without the wait.
// When it returns, the input is stored, and all that comes of it lies after the
// cursor.
func (t *Threads) Start(ctx context.Context, key Key, in Input) (Cursor, error) {
	after, _, err := t.start(ctx, key, in)
	return after, err
}

// A start is one attempt to take an input.
type start struct {
	Input
	owner string // empty if the turn is dispatched
	lease time.Duration

	after     Cursor
	updates   []Update
	taken     bool // the turn is to be run
	abandoned Job
}

// errAsking means that a turn must be stopped to make way for a message.
var errAsking = errors.New("a server is waiting for an answer")

// start also returns the run, if it began one on this replica.
func (t *Threads) start(ctx context.Context, key Key, in Input) (Cursor, *run, error) {
	if err := cmp.Or(in.validate(), ctx.Err()); err != nil {
		return 0, nil, err
	}
	if err := t.admit(); err != nil {
		return 0, nil, err
	}
	defer t.running.Done()

	in.ID = cmp.Or(in.ID, rand.Text())
	need, owner := whole, ""
	if in.hasMessage() {
		need = wholeOrNew
	}
	if t.opts.Dispatch == nil {
		owner = rand.Text()
	}
	var s start
	accept := func(c *change) error {
		s = start{Input: in, owner: owner, lease: t.opts.Lease, after: c.meta.Cursor}
		return s.accept(ctx, c)
	}
	c, err := t.change(ctx, key, need, accept)
	if errors.Is(err, errAsking) {
		if err = t.Stop(ctx, key); err == nil {
			c, err = t.change(ctx, key, need, accept)
		}
	}
	switch {
	case errors.Is(err, errAsking):
		return 0, nil, errBusy
	case c != nil && s.taken && owner != "":
		r := t.launch(ctx, c, &s, err)
		return s.after, r, err
	case err != nil:
		return 0, nil, err
	}
	t.dismiss(ctx, s.abandoned)
	if c.meta.Dispatched && c.meta.Status == Running && !c.meta.held() {
		err = t.dispatch(ctx, Job{Key: key, Turn: c.meta.Turn})
	}
	return s.after, nil, err
}

// launch runs the turn that c took. If storing c failed it may have been stored
// all the same, so the run then only gives the lease back.
func (t *Threads) launch(ctx context.Context, c *change, s *start, failed error) *run {
	r := t.newRun(ctx, c)
	m := c.meta
	if failed != nil {
		r.lease.stale = true
		t.registerIfFree(r)
		t.running.Go(func() { r.end(m, nil, nil, failed); r.linger() })
		return nil
	}
	r.feed.start = s.after
	for _, u := range s.updates {
		r.feed.add(u)
	}
	t.register(r)
	t.running.Go(func() {
		r.take(m, func() bool { return false })
		r.linger()
	})
	return r
}

func (s *start) accept(ctx context.Context, c *change) (err error) {
	m := &c.meta
	first, again := c.find(s.ID)
	switch status := m.status(); {
	case s.hasMessage() && again:
		s.after = first.cursor - 1
		return errUnchanged
	case status == Running && m.Dispatched && !m.held() && !s.hasMessage() && len(s.Answers) == 0:
		return errUnchanged // it is only dispatched again
	case status == Running:
		return errBusy
	case m.held() && s.hasMessage():
		return errAsking
	case m.held() && len(s.Answers) == 0:
		return errNoAnswers
	case m.held():
		return m.answer(ctx, s.Answers)
	case s.hasMessage():
		s.begin(c)
	case status == Done || !m.Open && len(s.Answers) > 0:
		return errOver
	case !m.Open:
		restart(c)
	case status == Waiting && len(m.Asking) > 0:
		err = m.answer(ctx, s.Answers)
	default:
		err = s.answer(ctx, c)
	}
	if err != nil {
		return err
	}
	m.release(Running, nil)
	m.Open, m.Stop, m.Dispatched, s.taken = true, false, s.owner == "", true
	if s.owner != "" {
		m.Owner, m.Until = s.owner, m.Updated.Add(s.lease)
	}
	s.updates = append(s.updates, c.draft.report(statusChange(Running, nil)))
	return nil
}

var errNoAnswers = invalid("/answers", "required", "the turn has open questions, and no answer was given")

// begin starts a turn with the message.
func (s *start) begin(c *change) {
	m := &c.meta
	s.abandoned = c.abandon()
	c.draft.setTurn(following(c.turn))
	c.draft.addMessage(s.ID, s.Message)
	s.updates = []Update{{Cursor: c.draft.cursor, Kind: UserMessage, MessageID: s.ID, Message: s.Message}}
	m.Turn, m.Title = rand.Text(), cmp.Or(m.Title, titleOf(s.Message))
}

// following returns a turn that begins where t stands. It numbers its questions
// on from t's, so that a late answer fits none of them.
func following(t *state.Turn) *state.Turn {
	return &state.Turn{Messages: slices.Clip(t.History()), Earlier: t.Earlier.Add(t.Usage), Asked: t.Asked, Memory: t.Memory, Resumed: true}
}

// restart has the model go on, in a new turn, from where a closed one stopped.
func restart(c *change) {
	next := following(c.turn)
	// Providers refuse a history that ends with the model, or continue its very text.
	if last := len(next.Messages) - 1; last > 0 && next.Messages[last].Role == llm.RoleAssistant {
		next.Messages = next.Messages[:last:last]
	}
	c.draft.setTurn(next)
	c.meta.Turn = rand.Text()
}

// answer applies answers to the Agent's questions. After a failure the same
// answers may come again.
func (s *start) answer(ctx context.Context, c *change) error {
	turn, answers, waiting := c.turn.Clone(), s.Answers, c.meta.status() == Waiting
	if len(answers) == 0 && waiting {
		answers = map[string]elicitation.Answer{}
		for _, q := range turn.Questions() {
			if q.Call.Phase == state.NeedsLogin {
				answers[q.ID] = elicitation.Answer{Action: elicitation.Accept}
			}
		}
		if len(answers) == 0 && len(turn.Questions()) > 0 {
			return errNoAnswers
		}
	}
	unused, err := turn.Answer(ctx, answers)
	switch {
	case err != nil:
		return fmt.Errorf("thread: %w", err)
	case unused > 0 && waiting:
		return errNotOpen
	}
	c.draft.setTurn(turn)
	return nil
}

func titleOf(m llm.Message) string {
	const most = 80
	title := fmt.Sprintf("%.*s", 4*most, strings.TrimSpace(m.Text()))
	if title = strings.Join(strings.Fields(title), " "); utf8.RuneCountInString(title) > most {
		return fmt.Sprintf("%.*s…", most-1, title)
	}
	return title
}
