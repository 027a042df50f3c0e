package openai

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

const (
	ollamaPort = "11434"
	// ollamaWindow is the context, in tokens, that Ollama gives a model on a
	// small machine. Its compatible API has no way to ask for more.
	ollamaWindow = 4096
)

// withinOllamasWindow calls send, and fails as too long where Ollama would drop
// the user's question. Ollama makes a request fit by dropping its oldest messages
// without a word, and after a large tool result the question is among them.
func (c *call) withinOllamasWindow(send func() error) error {
	need := c.turnTokens()
	if overflow(need, ollamaWindow) == nil {
		return send()
	}
	if window := c.ollamasWindow(); window > 0 {
		if err := overflow(need, window); err != nil {
			return err
		}
		return send()
	}
	// Ollama tells the window only of a model that is loaded, as it will be now.
	if err := send(); err != nil || c.Out.Usage.InputTokens == 0 {
		return err
	}
	if window := c.ollamasWindow(); window > 0 {
		return overflow(need, window)
	}
	// An old Ollama never tells, but it counts only the tokens that it has read.
	if read := c.Out.Usage.InputTokens; read <= ollamaWindow && need > ollamaWindow || read < need/3 {
		return overflow(need, max(read, ollamaWindow))
	}
	return nil
}

// overflow returns an error unless need tokens leave a tenth of window for the answer.
func overflow(need, window int) error {
	if need <= window-window/10 {
		return nil
	}
	return &llm.Error{Kind: llm.KindTooLong, Message: fmt.Sprintf(
		"this turn needs about %d tokens, but Ollama gives the model a context length of %d and would drop the question: "+
			"raise OLLAMA_CONTEXT_LENGTH for the server, or num_ctx for the model", need, window)}
}

// ollamasWindow asks for the context length of the loaded model. It is 0 if unknown.
func (c *call) ollamasWindow() int {
	header := http.Header{}
	if c.Service.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.Service.APIKey)
	}
	loaded := c.HTTP.Get(strings.TrimSuffix(c.Service.URL(""), "/v1")+"/api/ps", header)
	for model := range codec.Elements(codec.Get(loaded, "models")) {
		if name := wire.Text(model, "name"); strings.EqualFold(name, c.opts.Model) || strings.EqualFold(name, c.opts.Model+":latest") {
			return wire.Count(model, "context_length")
		}
	}
	return 0
}

// turnTokens estimates the tokens of the system prompt, the tools, and the
// messages from the user's last one on.
func (c *call) turnTokens() int {
	n := estimateTokens(c.Request.System) + estimateTokens(string(c.Tools.Append([]byte("["), "{", "}")))
	for _, m := range slices.Backward(c.Request.Messages) {
		for _, p := range m.Parts {
			switch {
			case p.ToolCall != nil:
				n += estimateTokens(p.ToolCall.Name + p.ToolCall.Arguments)
			case p.ToolResult != nil:
				n += estimateTokens(p.ToolResult.Text())
			case p.Type == llm.PartDocument:
				n += estimateTokens(string(p.Data))
			default:
				n += estimateTokens(p.Text)
			}
		}
		if m.Role == llm.RoleUser {
			break
		}
	}
	return n
}

// estimateTokens counts a quarter of a token for an ASCII letter, nothing for white
// space, and half a token for anything else, since JSON and numbers are denser
// than prose.
func estimateTokens(text string) int {
	quarters := 0
	for _, r := range text {
		switch {
		case r <= unicode.MaxASCII && unicode.IsLetter(r):
			quarters++
		case !unicode.IsSpace(r):
			quarters += 2
		}
	}
	return quarters / 4
}
