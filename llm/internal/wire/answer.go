package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// maxPieces bounds the blocks, calls and items of one answer, each of which takes
// far more memory than its bytes on the wire.
const maxPieces = 1 << 16

// CheckPieces returns an error if n pieces are too many for one answer.
func CheckPieces(n int) error {
	if n > maxPieces {
		return &mcp.LimitError{Limit: "blocks and calls in a model's answer", Max: maxPieces}
	}
	return nil
}

// ErrStopSequence ends the reading of an answer that has reached a stop sequence.
var ErrStopSequence = errors.New("stop sequence")

// An Answer collects a model's output.
type Answer struct {
	Started   bool // the model has produced something, so there is no retrying
	Finished  bool // the service has said why the model stopped
	Reasoning []json.RawMessage
	Media     []llm.Part
	Calls     []llm.ToolCall
	Model     string
	Stop      llm.StopReason // empty for a normal end
	Usage     llm.Usage

	onDelta func(llm.Delta)
	stops   []string
	text    strings.Builder
	shown   int // bytes of text that onDelta has seen
}

// HasText reports whether any text has been added.
func (a *Answer) HasText() bool { return a.text.Len() > 0 }

// AddText adds to the text. It applies the stop sequences itself, because some
// APIs have none, and the others take only a few and not for every model.
func (a *Answer) AddText(s string) error {
	if s == "" {
		return nil
	}
	a.Started = true
	a.text.WriteString(s)
	all := a.text.String()
	unseen := all[a.shown:]
	end, held := -1, 0
	for _, stop := range a.stops {
		if i := strings.Index(unseen, stop); stop != "" && i >= 0 && (end < 0 || i < end) {
			end = i
		}
		held = max(held, Overlap(unseen, stop))
	}
	if end < 0 {
		a.show(len(all) - held)
		return nil
	}
	a.text.Reset()
	a.text.WriteString(all[:a.shown+end])
	a.Stop = llm.StopSequence
	return ErrStopSequence
}

// Overlap returns how many bytes at the end of s may be the start of mark, and
// so must wait for the next piece of a stream.
func Overlap(s, mark string) int {
	for n := min(len(mark)-1, len(s)); n > 0; n-- {
		if utf8.RuneStart(mark[n]) && strings.HasSuffix(s, mark[:n]) {
			return n
		}
	}
	return 0
}

// show passes the text up to end to onDelta.
func (a *Answer) show(end int) {
	if end > a.shown && a.onDelta != nil {
		a.onDelta(llm.Delta{Text: a.text.String()[a.shown:end]})
	}
	a.shown = end
}

// ShowReasoning passes reasoning text to onDelta. It is not kept.
func (a *Answer) ShowReasoning(s string) {
	if s == "" {
		return
	}
	a.Started = true
	if a.onDelta != nil {
		a.onDelta(llm.Delta{Reasoning: s})
	}
}

// Finish records a service's reason for stopping. It knows the words of all the
// APIs, since services that relay to others pass theirs on. A reason that it does
// not know, or a normal one with a suffix, is an answer that broke off.
func (a *Answer) Finish(reason string) error {
	word, _, suffixed := strings.Cut(strings.ToLower(reason), ":")
	switch strings.TrimSpace(word) {
	case "", "null", "finish_reason_unspecified":
		return nil
	case "stop", "end_turn", "end", "eos", "eos_token", "complete", "completed", "tool_calls", "tool_call", "tool_use", "function_call":
		if suffixed {
			return brokeOff(reason)
		}
	case "stop_sequence":
		a.Stop = llm.StopSequence
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "continuation":
		a.Stop = llm.StopMaxTokens
	case "pause_turn":
		a.Stop = llm.StopPaused
	case "refusal", "content_filter", "sensitive", "safety", "recitation", "language", "blocklist", "prohibited_content", "spii",
		"image_safety", "image_prohibited_content", "image_recitation", "escalation", "pup_limited_disabled", "model_armor":
		a.Stop = llm.StopRefusal
	default:
		return brokeOff(reason)
	}
	a.Finished = true
	return nil
}

func brokeOff(reason string) error {
	return fmt.Errorf("%w: the service gave the reason %.200q", llm.ErrIncomplete, reason)
}
