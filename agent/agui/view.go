package agui

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/session/apps"
)

// A view is a thread as AG-UI messages. It is built from the thread's updates
// alone, so a replay gives the messages and the ids that were streamed before.
type view struct {
	eventBytes int

	entries []*entry
	byID    map[string]*entry
	sent    map[string]bool // the ids of the user's messages
	asked   map[string]bool // the ids of all questions, open or not

	// A step is one answer of the model. Its id is the turn's and its number.
	turn     string
	step     int
	stepOver bool
	open     map[string]toolCall // the step's calls that have no result, by the agent's id

	// emit gets the events that take a client from one state of the view to the
	// next. Where no events can, stale is set, and the client needs a snapshot.
	emit    func(event)
	stale   bool
	writing *entry // whose text the client has been told is under way
}

// unnamed stands in for the name that a model has left out, without which clients refuse a call.
const unnamed = "(no name)"

// An entry is a message whose text may still grow.
type entry struct {
	message
	text strings.Builder
}

func newView(eventBytes int) *view {
	return &view{
		eventBytes: eventBytes,
		byID:       map[string]*entry{}, sent: map[string]bool{}, asked: map[string]bool{}, open: map[string]toolCall{},
		emit: func(event) {}, stale: true,
	}
}

func (v *view) apply(u thread.Update) {
	switch u.Kind {
	case thread.UserMessage:
		v.turn, v.step, v.stepOver, v.stale, v.sent[u.MessageID] = u.MessageID, 0, true, true, true
		clear(v.open)
		v.entry(u.MessageID, "user").Content = userContent(u.Message)
	case thread.AgentEvent:
		v.happened(u.Event)
	case thread.StatusChange:
		if u.Status == thread.Running && !v.stepOver { // the answer broke off, and is asked for again
			v.drop(func(e *entry) bool { return e.ID == v.stepID() || e.ID == v.stepID()+"/reasoning" })
			v.stepOver = true
		}
		for _, q := range u.Questions {
			if v.asked[q.ID] = true; q.Call.ID != "" {
				v.announce(q.Call, v.open[q.Call.ID].Metadata)
			}
		}
	case thread.Rewound:
		found := false
		v.drop(func(e *entry) bool { found = found || e.ID == u.MessageID; return found })
	}
}

func (v *view) happened(e agent.Event) {
	switch e.Kind {
	case agent.Text, agent.Reasoning, agent.Usage:
		if e.Agent == "" { // what a sub-agent says is its call's result
			v.modelSaid(e)
		}
	case agent.ToolStarted:
		v.announce(e.Call, metadata{Title: e.Call.Tool.Title, Parent: v.open[e.Parent].ID})
	case agent.Progress:
		id := v.open[e.Call.ID].ID
		m := v.entry(id+"/progress", "activity")
		m.ActivityType, m.Content = "progress", progress{id, e.Progress.Progress, e.Progress.Total, e.Progress.Message}
		v.emit(event{Type: "ACTIVITY_SNAPSHOT", MessageID: m.ID, ActivityType: m.ActivityType, Content: m.Content})
	case agent.ToolFinished:
		if !errors.As(e.Result.Err, new(*client.Suspended)) {
			v.finish(e.Call, e.Result)
		}
	}
}

func (v *view) modelSaid(e agent.Event) {
	if v.stepOver {
		v.step++
		clear(v.open)
	}
	if v.stepOver = e.Kind == agent.Usage; v.stepOver || e.Text == "" {
		return
	}
	id, role, kind := v.stepID(), "assistant", "TEXT_MESSAGE"
	if e.Kind == agent.Reasoning {
		id, role, kind = id+"/reasoning", "reasoning", "REASONING_MESSAGE"
	}
	m := v.entry(id, role)
	if v.writing != m {
		v.endText()
		if v.writing = m; role == "reasoning" {
			v.emit(event{Type: "REASONING_START", MessageID: id})
		}
		v.emit(event{Type: kind + "_START", MessageID: id, Role: role})
	}
	m.text.WriteString(e.Text)
	v.emit(event{Type: kind + "_CONTENT", MessageID: id, Delta: e.Text})
}

// endText tells the client that the text under way, if any, is complete.
func (v *view) endText() {
	switch m := v.writing; {
	case m == nil:
	case m.Role == "reasoning":
		v.emit(event{Type: "REASONING_MESSAGE_END", MessageID: m.ID})
		v.emit(event{Type: "REASONING_END", MessageID: m.ID})
	default:
		v.emit(event{Type: "TEXT_MESSAGE_END", MessageID: m.ID})
	}
	v.writing = nil
}

// announce adds a call to its step. It gets its place there as its id, since
// models use theirs again. One that goes on after an interrupt is not announced
// twice, and if it has changed meanwhile, a snapshot says how.
func (v *view) announce(c agent.Call, about metadata) {
	m := v.entry(v.stepID(), "assistant")
	known, again := v.open[c.ID]
	call := toolCall{
		ID: cmp.Or(known.ID, fmt.Sprintf("%s/call%d", m.ID, len(m.ToolCalls)+1)), Type: "function",
		Function: function{cmp.Or(c.Name, unnamed), cmp.Or(string(c.Arguments), "{}")}, Metadata: about,
	}
	if v.open[c.ID] = call; again {
		if !reflect.DeepEqual(known, call) {
			m.ToolCalls[slices.IndexFunc(m.ToolCalls, func(other toolCall) bool { return other.ID == call.ID })], v.stale = call, true
		}
		return
	}
	m.ToolCalls = append(m.ToolCalls, call)
	v.endText()
	v.emit(event{Type: "TOOL_CALL_START", ToolCallID: call.ID, ToolCallName: call.Function.Name, ParentMessageID: m.ID, Metadata: call.Metadata})
	v.emit(event{Type: "TOOL_CALL_ARGS", ToolCallID: call.ID, Delta: call.Function.Arguments})
	v.emit(event{Type: "TOOL_CALL_END", ToolCallID: call.ID})
}

func (v *view) finish(c agent.Call, r client.Result) {
	if _, ok := v.open[c.ID]; !ok {
		v.announce(c, metadata{})
	}
	id := v.open[c.ID].ID
	delete(v.open, c.ID)
	m := v.entry(id+"/result", "tool")
	m.ToolCallID, m.Content, m.Metadata.Outcome = id, resultContent(r), outcomeOf(r)
	if r.Outcome != client.OK {
		m.Error = r.Text()
	}
	if r.Value != nil && apps.URI(c.Tool.Tool) != "" {
		m.Metadata.App, _ = r.Value.MarshalJSON() // without it the result shows as any other
	}
	shown := fit([]message{m.message}, v.eventBytes)[0]
	v.emit(event{Type: "TOOL_CALL_RESULT", MessageID: m.ID, Role: m.Role, ToolCallID: id, Content: shown.Content, Metadata: shown.Metadata})
}

func (v *view) stepID() string { return fmt.Sprintf("%s/%d", v.turn, v.step) }

func (v *view) entry(id, role string) *entry {
	if v.byID[id] == nil {
		v.byID[id] = &entry{message: message{ID: id, Role: role}}
		v.entries = append(v.entries, v.byID[id])
	}
	return v.byID[id]
}

func (v *view) drop(unwanted func(*entry) bool) {
	v.entries = slices.DeleteFunc(v.entries, func(e *entry) bool {
		if !unwanted(e) {
			return false
		}
		delete(v.byID, e.ID)
		delete(v.sent, e.ID)
		v.stale = true
		return true
	})
}

// snapshot emits all messages.
func (v *view) snapshot(running bool) {
	v.endText()
	messages := make([]message, len(v.entries))
	for i, e := range v.entries {
		if messages[i] = e.message; e.text.Len() > 0 {
			messages[i].Content = text(e.text.String())
		}
	}
	v.stale = false
	v.emit(event{Type: "MESSAGES_SNAPSHOT", Messages: fit(messages, v.eventBytes), Metadata: metadata{Running: running}})
}
