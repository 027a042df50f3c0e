package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

//go:embed static
var static embed.FS

// handler serves the page and its API. On loopback it answers only to loopback
// names, or any site could reach it by pointing its own name there.
func (r *replica) handler(loopback bool) http.Handler {
	pages, _ := fs.Sub(static, "static") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(pages))
	mux.HandleFunc("GET /history", r.history)
	mux.HandleFunc("POST /message", r.message)
	mux.HandleFunc("POST /answer", r.answer)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := (&url.URL{Host: req.Host}).Hostname()
		if addr, _ := netip.ParseAddr(name); loopback && name != "localhost" && !addr.IsLoopback() {
			http.Error(w, "use a loopback address", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		mux.ServeHTTP(w, req)
	}))
}

// user returns who is asking. It is a hash, so that the store holds no cookie.
func user(w http.ResponseWriter, req *http.Request) string {
	cookie, err := req.Cookie("webchat")
	if err != nil {
		cookie = &http.Cookie{Name: "webchat", Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
		http.SetCookie(w, cookie)
	}
	sum := sha256.Sum256([]byte(cookie.Value))
	return hex.EncodeToString(sum[:16])
}

// history replays the conversation, and the questions that are open.
func (r *replica) history(w http.ResponseWriter, req *http.Request) {
	out := stream{w}
	out.end(r.read(req.Context(), user(w, req), func(c *chat) error {
		res := &agent.Result{Conversation: c.conv}
		if c.conv.Suspended != "" {
			stored, err := c.bot.Lookup(req.Context(), c.conv.Suspended)
			if err == nil {
				res = stored
			} else if !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		for _, m := range res.Conversation.Messages {
			if m.Text() != "" {
				out.send(event{Type: string(m.Role), Text: m.Text()})
			}
		}
		out.ask(res.Suspension)
		return nil
	}))
}

func (r *replica) message(w http.ResponseWriter, req *http.Request) {
	var in struct {
		Text string `json:"text"`
	}
	if !decode(w, req, &in) {
		return
	}
	if strings.TrimSpace(in.Text) == "" {
		http.Error(w, "the message is empty", http.StatusBadRequest)
		return
	}
	r.turn(w, req, func(ctx context.Context, c *chat, onEvent func(agent.Event)) (*agent.Result, error) {
		return c.bot.Run(ctx, c.conv, llm.User(in.Text), onEvent)
	})
}

func (r *replica) answer(w http.ResponseWriter, req *http.Request) {
	var in struct {
		Turn    string                        `json:"turn"`
		Answers map[string]elicitation.Answer `json:"answers"`
	}
	if !decode(w, req, &in) {
		return
	}
	r.turn(w, req, func(ctx context.Context, c *chat, onEvent func(agent.Event)) (*agent.Result, error) {
		return c.bot.Resume(ctx, in.Turn, in.Answers, onEvent)
	})
}

// turn streams what take does. Questions go out only once the conversation is
// saved and unlocked, so that even an instant answer finds it so.
func (r *replica) turn(w http.ResponseWriter, req *http.Request, take func(context.Context, *chat, func(agent.Event)) (*agent.Result, error)) {
	out := stream{w}
	var waiting *agent.Suspension
	err := r.update(req.Context(), user(w, req), func(ctx context.Context, c *chat) error {
		res, err := take(ctx, c, out.relay)
		if waiting = res.Suspension; res.Conversation != nil {
			c.conv = res.Conversation
		}
		return err
	})
	out.ask(waiting)
	out.end(err)
}

func decode[T any](w http.ResponseWriter, req *http.Request, v *T) bool {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(turnTimeout))
	err := json.NewDecoder(http.MaxBytesReader(w, req.Body, 64<<10)).Decode(v)
	if err != nil {
		http.Error(w, "bad request: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

type event struct {
	Type       string            `json:"type"`
	Text       string            `json:"text,omitempty"`
	Suspension *agent.Suspension `json:"suspension,omitempty"`
}

// A stream sends server-sent events.
type stream struct{ w http.ResponseWriter }

// send ignores errors: a browser that is gone cancels the request's context.
func (s stream) send(e event) {
	data, _ := json.Marshal(e)
	s.w.Header().Set("Content-Type", "text/event-stream")
	s.w.Header().Set("Cache-Control", "no-store")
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

func (s stream) ask(waiting *agent.Suspension) {
	if waiting != nil {
		s.send(event{Type: "questions", Suspension: waiting})
	}
}

// end closes the stream. Only the log hears the details of the host's own faults.
func (s stream) end(err error) {
	switch {
	case err == nil:
		s.send(event{Type: "done"})
	case errors.Is(err, errOneAtATime), errors.Is(err, agent.ErrBusy):
		s.send(event{Type: "error", Text: "Your last message is still being answered."})
	case errors.Is(err, agent.ErrAnswered), errors.Is(err, store.ErrNotFound):
		s.send(event{Type: "error", Text: "That question is no longer open."})
	default:
		log.Printf("request failed: %q", err)
		s.send(event{Type: "error", Text: "Something went wrong. Please try again."})
	}
}
