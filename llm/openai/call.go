package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/llm"
)

// A call is one attempt at a request: what the two APIs have in common.
type call struct {
	*Provider
	req    *llm.Request
	quirks quirks
	api    API
	out    *answer

	offered  toolSet
	messages []llm.Message // see arrange
}

func (c *call) prepare() (err error) {
	c.offered = c.offer()
	choice := c.req.ToolChoice
	if _, ok := c.offered.names[c.tools.wireName(choice.Name)]; choice.Name != "" && !ok {
		return fmt.Errorf("the model must call %q, which is not among the tools that it can be shown", choice.Name)
	}
	if choice.Mode == llm.ToolsRequired && len(c.offered.names) == 0 {
		return errors.New("the model must call a tool, but there is none that it can be shown")
	}
	c.messages, err = c.arrange()
	return err
}

// reasoning returns what this provider left in m to be sent back.
func (c *call) reasoning(m llm.Message) []json.RawMessage {
	var kept []json.RawMessage
	for _, p := range m.Parts {
		if r := p.Reasoning; r != nil && r.Provider == c.identity(c.api) && !c.quirks.has(noReasoningReplay) && json.Valid(r.Data) {
			kept = append(kept, r.Data)
		}
	}
	return kept
}

// pastCall returns a call of an earlier message in a form that the service takes
// back. A model may have written anything, and services parse their history.
func (c *call) pastCall(tc llm.ToolCall) (name, arguments string) {
	input, err := tc.Input()
	if err != nil {
		input = json.RawMessage("{}")
	}
	return c.tools.wireName(tc.Name), string(input)
}

// response turns what has arrived into the answer.
func (c *call) response() *llm.Response {
	a := c.out
	a.show(a.text.Len())
	resp := &llm.Response{
		Message:    llm.Message{Role: llm.RoleAssistant},
		Model:      cmp.Or(a.model, c.opts.Model),
		StopReason: cmp.Or(a.stop, llm.StopEnd),
		Usage:      a.usage,
		Omitted:    c.offered.omitted,
	}
	parts := &resp.Message.Parts
	for _, data := range a.reasoning {
		*parts = append(*parts, llm.Part{Type: llm.PartReasoning, Reasoning: &llm.Reasoning{Provider: c.identity(c.api), Data: data}})
	}
	if a.text.Len() > 0 {
		*parts = append(*parts, llm.Text(a.text.String()))
	}
	interrupted := resp.StopReason != llm.StopEnd
	seen := map[string]bool{"": true}
	for i, tc := range a.calls {
		if seen[tc.ID] {
			tc.ID = "call_" + rand.Text()
		}
		seen[tc.ID] = true
		tc.Name = cmp.Or(c.offered.names[tc.Name], tc.Name)
		if interrupted && i == len(a.calls)-1 && strings.TrimSpace(tc.Arguments) == "" {
			tc.Arguments = "{" // cut off before the first byte, which must not pass for no arguments
		}
		*parts = append(*parts, tc.Part())
	}
	if len(a.calls) > 0 && !interrupted {
		resp.StopReason = llm.StopToolCalls // whatever the service said
	}
	return resp
}
