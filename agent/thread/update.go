package thread

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// A Status says where a thread's latest turn stands.
type Status string

// The statuses. A new message can be sent in all but Running.
const (
	Done        Status = "done"        // the model has answered
	Running     Status = "running"     // on some replica
	Waiting     Status = "waiting"     // for answers to its questions
	Failed      Status = "failed"      // and can be retried
	Stopped     Status = "stopped"     // by [Threads.Stop], and can be retried
	Interrupted Status = "interrupted" // its replica died or closed, and it can be retried
)

// A Failure is why a turn failed.
type Failure struct {
	// Kind is that of the model's error, or one of the three below, or empty.
	Kind llm.ErrorKind `json:"kind,omitempty"`
	// Message is the error's text, which is meant for whoever runs the program. It may
	// name hosts and quote a service, so show users only the Kind.
	Message string `json:"message"`
}

// The kinds of failure that are not the model's service's.
const (
	KindLimit    llm.ErrorKind = "limit"     // an [*mcp.LimitError]
	KindNoAnswer llm.ErrorKind = "no_answer" // [agent.ErrNoAnswer]
	KindStore    llm.ErrorKind = "store"     // [ErrStore]
)

func (f *Failure) Error() string { return f.Message }

func failureOf(err error) *Failure {
	f := &Failure{Kind: llm.KindOf(err), Message: fmt.Sprintf("%.1000s", err)}
	_, limited := errors.AsType[*mcp.LimitError](err)
	switch {
	case errors.Is(err, ErrStore):
		f.Kind = KindStore
	case errors.Is(err, agent.ErrNoAnswer):
		f.Kind = KindNoAnswer
	case limited && f.Kind == llm.KindOther:
		f.Kind = KindLimit
	}
	return f
}

// Info describes a thread without its messages.
type Info struct {
	ID string `json:"id"`
	// Title is the beginning of the first message, until [Threads.Rename].
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	// Updated is when a turn last started, went on or ended.
	Updated time.Time `json:"updated"`
	Status  Status    `json:"status"`
	Failure *Failure  `json:"failure,omitempty"` // if the Status is Failed
	// Cursor is that of the latest stored update.
	Cursor Cursor `json:"cursor"`
}

// A Cursor is a place in a thread's updates, and holds on every replica. Later
// places are greater, and zero is before the first. It stays below 2⁵³, so that
// JavaScript reads it exactly.
type Cursor uint64

// UpdateKind says what happened, and so which fields of an [Update] are set.
// More kinds may be added.
type UpdateKind string

// The kinds of update.
const (
	// UserMessage begins a turn: MessageID and Message.
	UserMessage UpdateKind = "user_message"
	// AgentEvent is something that happened in the turn: Event. Pieces of text may
	// have been joined.
	AgentEvent UpdateKind = "agent_event"
	// StatusChange has Status, and Failure or Questions. When a turn is Running
	// again, any text since its last [agent.Usage] event is void: the model is
	// asked anew.
	StatusChange UpdateKind = "status_change"
	// Rewound takes back the message MessageID and all that came after it.
	Rewound UpdateKind = "rewound"
)

// An Update is something that happened in a thread.
type Update struct {
	// Cursor is the place after this update.
	Cursor Cursor     `json:"cursor,omitempty"`
	Kind   UpdateKind `json:"kind"`

	MessageID string      `json:"messageId,omitempty"`
	Message   llm.Message `json:"message,omitzero"`
	Event     agent.Event `json:"event,omitzero"`
	Status    Status      `json:"status,omitempty"`
	Failure   *Failure    `json:"failure,omitempty"`
	// Questions are whole in the last update of a Follow. Earlier ones, which are
	// no longer open, have only ID, Agent, Call and Login.
	Questions []agent.Question `json:"questions,omitempty"`
}

// streamed reports whether the update is a piece of the model's text. Each of its
// bytes is a place of its own, so that a cursor holds however the pieces are joined.
func (u *Update) streamed() bool {
	return u.Kind == AgentEvent && (u.Event.Kind == agent.Text || u.Event.Kind == agent.Reasoning) && u.Event.Text != ""
}

// continues reports whether both updates are pieces of the same text.
func (u *Update) continues(before *Update) bool {
	a, b := &before.Event, &u.Event
	return u.streamed() && before.streamed() && a.Kind == b.Kind && a.Agent == b.Agent && a.Parent == b.Parent
}

// since returns what of the update lies after a cursor, if any does.
func (u Update) since(after Cursor) (Update, bool) {
	if u.Cursor <= after {
		return u, false
	}
	if text := u.Event.Text; u.streamed() && u.Cursor-after < Cursor(len(text)) {
		u.Event.Text = text[Cursor(len(text))-(u.Cursor-after):]
	}
	return u, true
}
