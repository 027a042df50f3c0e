package openai

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/llm"
)

// errStopSequence ends the reading of an answer that has reached a stop sequence.
var errStopSequence = errors.New("stop sequence")

// An answer collects a model's output.
type answer struct {
	onDelta func(llm.Delta)
	stops   []string

	started   bool // the model has produced something, so there is no retrying
	text      strings.Builder
	shown     int // bytes of text that onDelta has seen
	reasoning []json.RawMessage
	calls     []llm.ToolCall
	model     string
	stop      llm.StopReason
	usage     llm.Usage
}

// addText adds to the text. It applies the stop sequences itself, because
// Responses has none, and Chat Completions takes only a few and not for every model.
func (a *answer) addText(s string) error {
	if s == "" {
		return nil
	}
	a.started = true
	a.text.WriteString(s)
	all := a.text.String()
	unseen := all[a.shown:]
	end, held := -1, 0
	for _, stop := range a.stops {
		if i := strings.Index(unseen, stop); stop != "" && i >= 0 && (end < 0 || i < end) {
			end = i
		}
		// What may be the start of a stop sequence waits for the next piece.
		for n := min(len(stop)-1, len(unseen)); n > held; n-- {
			if utf8.RuneStart(stop[n]) && strings.HasSuffix(unseen, stop[:n]) {
				held = n
			}
		}
	}
	if end < 0 {
		a.show(len(all) - held)
		return nil
	}
	a.text.Reset()
	a.text.WriteString(all[:a.shown+end])
	a.stop = llm.StopSequence
	return errStopSequence
}

// show passes the text up to end to onDelta.
func (a *answer) show(end int) {
	if end > a.shown && a.onDelta != nil {
		a.onDelta(llm.Delta{Text: a.text.String()[a.shown:end]})
	}
	a.shown = end
}

func (a *answer) showReasoning(s string) {
	if s == "" {
		return
	}
	a.started = true
	if a.onDelta != nil {
		a.onDelta(llm.Delta{Reasoning: s})
	}
}
