package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/typed"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

const (
	finalAnswer = "final_answer"
	finalPrompt = "When you have the answer, give it by calling " + finalAnswer + ", not as text."
)

// Extract takes a turn that ends with a value of type T. The model may use its other
// tools first, and then calls final_answer, whose schema follows from T as for [Func].
// A wrong answer goes back to the model with its violations, up to
// [Limits].Corrections times. The Result's Text is the value as JSON.
//
// If T has a method Validate() error, that is a further check, and the model reads its
// error. It may be called more than once for one answer.
//
// Without an OnEvent nobody has read an answer that breaks off in an outage, so it is
// asked for again, with the provider's retries and fallback.
//
// If the turn is suspended, the error matches [client.ErrSuspend] and the Result has
// the questions. [ResumeExtract] goes on from there.
func Extract[T any](ctx context.Context, a *Agent, t Turn) (value T, res *Result, err error) {
	unbegun := &Result{Conversation: cmp.Or(t.Conversation, new(Conversation))}
	return extract[T](unbegun, func(want *wanted) (*Result, error) { return a.do(ctx, t, want) })
}

// ResumeExtract is [Agent.Resume] for a turn that [Extract] began, and returns as
// Extract does. It fails and changes nothing if the turn does not end with a T.
func ResumeExtract[T any](ctx context.Context, a *Agent, id string, answers map[string]elicitation.Answer, onEvent func(Event)) (value T, res *Result, err error) {
	return extract[T](new(Result), func(want *wanted) (*Result, error) { return a.resume(ctx, id, answers, onEvent, want) })
}

// extract has take run a turn, and decodes the value that it ends with.
func extract[T any](unbegun *Result, take func(*wanted) (*Result, error)) (value T, res *Result, err error) {
	want, err := wantedOf[T]()
	if err != nil {
		return value, unbegun, fmt.Errorf("agent: extracting %v: %w", reflect.TypeFor[T](), err)
	}
	switch res, err = take(want); {
	case err != nil:
	case res.Suspension != nil:
		err = fmt.Errorf("agent: the turn has no value yet: %w", client.ErrSuspend)
	default:
		err = decode([]byte(res.Text), &value)
	}
	return value, res, err
}

// A wanted is the value that a turn must end with.
type wanted struct {
	schema json.RawMessage // of final_answer's arguments
	boxed  bool            // they are not the value, but have it as "value"
	// decodes reports what the schema passes and the Go type refuses. It is nil where
	// [Agent.Resume] goes on with the turn, since that does not know the type.
	decodes func(value []byte) error
}

func wantedOf[T any]() (*wanted, error) {
	w := &wanted{decodes: func(value []byte) error { return decodeValid(value, new(T)) }}
	kind := reflect.TypeFor[T]()
	for kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	var bare, box mcp.Tool
	if err := typed.Describe[T, string](&bare); err != nil {
		return nil, err
	}
	if w.schema = bare.InputSchema; kind.Kind() == reflect.Struct && codec.Unquote(codec.Get(w.schema, "type")) == "object" {
		return w, nil
	}
	err := typed.Describe[struct {
		Value T `json:"value"`
	}, string](&box)
	w.schema, w.boxed = box.InputSchema, true
	if reflect.TypeFor[T]().Kind() == reflect.Slice { // or a model that gives up would seem to have found nothing
		w.schema = bytes.Replace(w.schema, []byte(`"value":{"type":["null","array"]`), []byte(`"value":{"type":"array"`), 1)
	}
	return w, err
}

// decodeValid decodes a value, and has it check itself if it can.
func decodeValid[T any](data []byte, value *T) error {
	if err := decode(data, value); err != nil || codec.IsNull(data) {
		return err
	}
	type validator interface{ Validate() error }
	v, ok := any(value).(validator)
	if !ok {
		v, ok = any(*value).(validator) // T is a pointer
	}
	if !ok {
		return nil
	}
	return guard("Validate", v.Validate)
}

// fits reports whether a stored turn must end with this kind of value.
func (w *wanted) fits(s state.Settings) bool {
	return w.boxed == s.Boxed && call.SameArguments(w.schema, s.Answer)
}

func (w *wanted) tool() tool.Tool {
	d := tool.Define(finalAnswer, "Give your final answer. This ends your turn.", w.schema)
	d.Quiet = true
	return tool.New(d, func(_ context.Context, c *tool.Call) client.Result {
		_, err := w.value(c.Arguments)
		return tool.Text("Accepted.", err)
	})
}

// value returns the value in arguments that fit the schema.
func (w *wanted) value(args []byte) ([]byte, error) {
	value := typed.DefaultsOf(w.schema).Apply(args)
	if w.boxed {
		value = codec.Get(value, "value")
	}
	if w.decodes != nil {
		return value, w.decodes(value)
	}
	return value, nil
}

// check is value for any arguments.
func (w *wanted) check(s *scope, args []byte) ([]byte, error) {
	if err := s.agent.validate(w.schema, args); err != nil {
		return nil, err
	}
	return w.value(args)
}

// choice forces the tool only once the model has answered with text, since a forced
// choice keeps it from its other tools, and some models from thinking.
func (w *wanted) choice(s *state.Turn) llm.ToolChoice {
	if w != nil && s.Wrong > 0 && s.Messages[len(s.Messages)-1].Role == llm.RoleUser {
		return llm.ToolChoice{Name: finalAnswer}
	}
	return llm.ToolChoice{}
}

// reviewCalls ends the turn if one of a step's finished calls gave the value.
func (w *wanted) reviewCalls(s *scope, calls []*state.Call) (answered bool, err error) {
	var wrong error
	for _, c := range slices.Backward(calls) {
		if c.Name != finalAnswer {
			continue
		}
		if wrong = errors.New(c.Reply.Text()); c.Arguments == nil {
			continue
		}
		value, invalid := w.check(s, c.Arguments)
		if invalid == nil && !c.Reply.IsError {
			// With this the conversation ends as any other does, and every service takes it.
			s.state.Text = string(value)
			s.state.Messages = append(s.state.Messages, llm.Assistant(s.state.Text))
			return true, nil
		}
		wrong = cmp.Or(invalid, wrong)
	}
	return false, countWrong(s, wrong)
}

// reviewText takes an answer in text if it is the value as JSON, and else asks for the tool.
func (w *wanted) reviewText(s *scope, text string) (answered bool, err error) {
	text = strings.TrimSpace(text)
	if inner, fenced := strings.CutSuffix(text, "```"); fenced {
		text = strings.TrimPrefix(strings.TrimPrefix(inner, "```"), "json")
	}
	if w.boxed && codec.Valid([]byte(text), codec.DefaultMaxDepth) == nil {
		text = `{"value":` + text + `}`
	}
	wrong := errors.New("the answer was not given through " + finalAnswer)
	if args, unreadable := toolargs.Read([]byte(text)); unreadable == nil && strings.HasPrefix(strings.TrimSpace(text), "{") {
		var value []byte
		if value, wrong = w.check(s, toolargs.Repair(args, w.schema)); wrong == nil {
			s.state.Text = string(value)
			return true, nil
		}
	}
	if err := countWrong(s, wrong); err != nil {
		return false, err
	}
	s.state.Messages = append(s.state.Messages, llm.User(fmt.Sprintf("[%v. Call %s now.]", wrong, finalAnswer)))
	return false, nil
}

// countWrong fails once the model has been corrected often enough.
func countWrong(s *scope, wrong error) error {
	if wrong == nil {
		return nil
	}
	if s.state.Wrong++; s.state.Wrong > s.limits.Corrections {
		return fmt.Errorf("%w; the last answer was wrong too: %w", overLimit("corrections of an answer", s.limits.Corrections), wrong)
	}
	return nil
}
