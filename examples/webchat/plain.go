package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

// The routes /history, /message and /answer are a plain API for scripts, with one
// thread for each user. The page does not use them.
const plainThread = "main"

// plain serves a function that streams events, and ends the stream as it ends.
func plain[In any](f func(ctx context.Context, key thread.Key, in In, out stream) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		who, _ := user(req) // withCookie has seen to it
		in, err := decode[In](w, req, 64<<10)
		if err == nil {
			err = f(req.Context(), thread.Key{User: who, ID: plainThread}, in, stream{w})
		}
		stream{w}.end(err)
	})
}

// history replays the conversation, and the questions that are open.
func (s *site) history(ctx context.Context, key thread.Key, _ none, out stream) error {
	res, err := s.threads.Load(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for _, m := range res.Conversation.Messages {
		if m.Text() != "" {
			out.send(event{Type: string(m.Role), Text: m.Text()})
		}
	}
	return out.ask(res, nil)
}

func (s *site) message(ctx context.Context, key thread.Key, in struct{ Text string }, out stream) error {
	if strings.TrimSpace(in.Text) == "" {
		return complaint("the message is empty")
	}
	return out.ask(s.threads.Send(ctx, key, llm.User(in.Text), out.relay))
}

type answers struct {
	Turn    string                        `json:"turn"`
	Answers map[string]elicitation.Answer `json:"answers"`
}

func (s *site) answer(ctx context.Context, key thread.Key, in answers, out stream) error {
	res, err := s.threads.Load(ctx, key)
	if err != nil {
		return err
	}
	if res.Suspension == nil || res.Suspension.ID != in.Turn {
		return thread.ErrAnswered
	}
	return out.ask(s.threads.Answer(ctx, key, in.Answers, out.relay))
}

type event struct {
	Type       string            `json:"type"`
	Text       string            `json:"text,omitempty"`
	Suspension *agent.Suspension `json:"suspension,omitempty"`
}

// A stream sends server-sent events.
type stream struct{ w http.ResponseWriter }

// send ignores errors: a client that is gone cancels the request's context.
func (s stream) send(e event) {
	data, _ := json.Marshal(e)
	s.w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(30 * time.Second))
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = control.Flush()
}

func (s stream) relay(e agent.Event) {
	switch e.Kind {
	case agent.Text:
		s.send(event{Type: "text", Text: e.Text})
	case agent.ToolStarted:
		s.send(event{Type: "tool", Text: e.Call.Name + " " + string(e.Call.Arguments)})
	case agent.Progress:
		s.send(event{Type: "tool", Text: e.Call.Name + ": " + e.Progress.Message})
	case agent.ToolFinished:
		s.send(event{Type: "tool", Text: fmt.Sprintf("%s: %.200s", e.Call.Name, e.Result.Text())})
	}
}

// ask sends the questions of a turn that waits, and passes its error on. A turn
// that broke off after a call is sent without any, so that /answer can finish it.
func (s stream) ask(res *agent.Result, err error) error {
	if res.Suspension != nil && (len(res.Suspension.Questions) > 0 || madeCalls(res.Conversation)) {
		s.send(event{Type: "questions", Suspension: res.Suspension})
	}
	return err
}

// madeCalls reports whether the last turn has called a tool.
func madeCalls(conv *agent.Conversation) bool {
	for _, m := range slices.Backward(conv.Messages) {
		if m.Role != llm.RoleAssistant {
			return m.Role == llm.RoleTool
		}
	}
	return false
}

// end closes the stream. Only the log hears the details of the host's own faults.
func (s stream) end(err error) {
	switch {
	case err == nil:
		s.send(event{Type: "done"})
	case errors.As(err, new(complaint)):
		http.Error(s.w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, thread.ErrBusy):
		s.send(event{Type: "error", Text: "Your last message is still being answered."})
	case errors.Is(err, thread.ErrAnswered), errors.Is(err, store.ErrNotFound):
		s.send(event{Type: "error", Text: "That question is no longer open."})
	case errors.As(err, new(*mcp.ValidationError)):
		s.send(event{Type: "error", Text: err.Error()})
	default:
		log.Printf("request failed: %q", err)
		s.send(event{Type: "error", Text: "Something went wrong. Please try again."})
	}
}
