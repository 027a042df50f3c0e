package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

// A Change is one step from one state of a turn to the next. Its members apply
// in order.
type Change struct {
	Keep    *int         `json:"keep,omitempty"` // the messages that stay, if not all
	Message *llm.Message `json:"message,omitempty"`
	// Replies adds the message that holds the calls' replies, which are stored already.
	Replies bool `json:"replies,omitempty"`

	Turn      fields       `json:"turn,omitempty"`
	Memory    fields       `json:"memory,omitempty"`
	KeepCalls *int         `json:"keepCalls,omitempty"`
	Calls     []callChange `json:"calls,omitempty"`
}

type callChange struct {
	Index     int               `json:"index"`
	Call      fields            `json:"call,omitempty"`
	KeepNotes *int              `json:"keepNotes,omitempty"`
	Notes     []json.RawMessage `json:"notes,omitempty"`
	// Inner is not nil if the call has an inner turn.
	Inner []Change `json:"inner,omitzero"`
}

// Diff returns the changes that make to of from, which may be nil. Each new
// message is a change of its own with nothing else in it, so that equal
// histories are stored alike.
func Diff(from, to *state.Turn) ([]Change, error) {
	if from == nil {
		from = new(state.Turn)
	}
	changes := []Change{}
	keep, added := grown(from.Messages, to.Messages)
	if keep != nil {
		changes = append(changes, Change{Keep: keep})
	}
	if len(added) > 0 && replied(from) && reflect.DeepEqual(added[0], from.Replies()) {
		changes, added = append(changes, Change{Replies: true}), added[1:]
	}
	for _, m := range added {
		changes = append(changes, Change{Message: &m})
	}

	var c Change
	var turnErr, memoryErr error
	c.Turn, turnErr = diffFields(from, to, "messages", "calls", "memory")
	c.Memory, memoryErr = diffFields(&from.Memory, &to.Memory)
	if len(to.Calls) < len(from.Calls) {
		c.KeepCalls = new(len(to.Calls))
	}
	for i, call := range to.Calls {
		before := new(state.Call)
		if i < len(from.Calls) {
			before = from.Calls[i]
		}
		if reflect.DeepEqual(before, call) {
			continue
		}
		change, err := diffCall(i, before, call)
		if err != nil {
			return nil, err
		}
		c.Calls = append(c.Calls, change)
	}
	if c.Turn != nil || c.Memory != nil || c.KeepCalls != nil || c.Calls != nil {
		changes = append(changes, c)
	}
	return changes, errors.Join(turnErr, memoryErr)
}

// replied reports whether t has calls, and each its reply.
func replied(t *state.Turn) bool {
	open := func(c *state.Call) bool { return c == nil || c.Phase != state.Done || c.Reply == nil }
	return len(t.Calls) > 0 && !slices.ContainsFunc(t.Calls, open)
}

func diffCall(index int, from, to *state.Call) (c callChange, err error) {
	c.Index = index
	c.KeepNotes, c.Notes = grown(from.Notes, to.Notes)
	if c.Call, err = diffFields(from, to, "notes", "inner"); err == nil && to.Inner != nil {
		c.Inner, err = Diff(from.Inner, to.Inner)
	}
	return c, err
}

// grown returns how much of from is kept in to, unless that is all, and what follows.
func grown[T any](from, to []T) (keep *int, added []T) {
	n := 0
	for n < len(from) && n < len(to) && reflect.DeepEqual(&from[n], &to[n]) {
		n++
	}
	if n < len(from) {
		keep = &n
	}
	return keep, to[n:]
}

// Apply makes the change to t, or fails with [store.ErrDamaged].
func (c *Change) Apply(t *state.Turn) error {
	if err := c.apply(t); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return nil
}

func (c *Change) apply(t *state.Turn) error {
	switch err := cut(&t.Messages, c.Keep); {
	case err != nil:
		return err
	case c.Message != nil:
		t.Messages = append(t.Messages, *c.Message)
	case c.Replies && !replied(t):
		return errors.New("a call has no reply")
	case c.Replies:
		t.Messages = append(t.Messages, t.Replies())
	}
	if err := errors.Join(c.Turn.apply(t), c.Memory.apply(&t.Memory), cut(&t.Calls, c.KeepCalls)); err != nil {
		return err
	}
	for _, change := range c.Calls {
		if change.Index == len(t.Calls) {
			t.Calls = append(t.Calls, new(state.Call))
		}
		if change.Index < 0 || change.Index >= len(t.Calls) || t.Calls[change.Index] == nil {
			return fmt.Errorf("there is no call %d", change.Index)
		}
		if err := change.apply(t.Calls[change.Index]); err != nil {
			return err
		}
	}
	return nil
}

func (c *callChange) apply(call *state.Call) error {
	if err := errors.Join(c.Call.apply(call), cut(&call.Notes, c.KeepNotes)); err != nil {
		return err
	}
	call.Notes = append(call.Notes, c.Notes...)
	if c.Inner == nil {
		call.Inner = nil
	} else if call.Inner == nil {
		call.Inner = new(state.Turn)
	}
	for _, inner := range c.Inner {
		if err := inner.apply(call.Inner); err != nil {
			return err
		}
	}
	return nil
}

func cut[T any](list *[]T, keep *int) error {
	switch {
	case keep == nil:
	case *keep < 0 || *keep > len(*list):
		return fmt.Errorf("%d of %d items are to be kept", *keep, len(*list))
	case *keep == 0:
		*list = nil
	default:
		*list = slices.Clip((*list)[:*keep])
	}
	return nil
}

// fields has new values for some fields of a struct, by their JSON names. Null
// is the zero value.
type fields map[string]json.RawMessage

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

func diffFields[T any](from, to *T, except ...string) (changed fields, err error) {
	before := reflect.ValueOf(from).Elem()
	for field, value := range reflect.ValueOf(to).Elem().Fields() {
		name := jsonName(field)
		if name == "-" || slices.Contains(except, name) || reflect.DeepEqual(before.FieldByIndex(field.Index).Interface(), value.Interface()) {
			continue
		}
		if changed == nil {
			changed = fields{}
		}
		if changed[name] = nil; !value.IsZero() {
			if changed[name], err = json.Marshal(value.Interface()); err != nil {
				return nil, err
			}
		}
	}
	return changed, nil
}

// apply sets the fields of the struct that to points at.
func (f fields) apply(to any) error {
	if len(f) == 0 {
		return nil
	}
	for field, value := range reflect.ValueOf(to).Elem().Fields() {
		data, ok := f[jsonName(field)]
		if !ok {
			continue
		}
		if value.SetZero(); data != nil && string(data) != "null" {
			if err := json.Unmarshal(data, value.Addr().Interface()); err != nil {
				return err
			}
		}
	}
	return nil
}
