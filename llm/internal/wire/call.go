package wire

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
)

// A Call is one attempt at a request.
type Call struct {
	Service *Service
	Request *llm.Request
	Quirks  Quirks
	HTTP    *Exchange
	Out     *Answer

	// These are set by [Call.Prepare].
	Tools    ToolSet
	Messages []llm.Message
	identity string
}

// run sends the request once, and returns what comes back.
func (c *Call) run() (*llm.Response, error) {
	defer c.HTTP.close()
	if err := c.Service.protocol.Attempt(c); err != nil && !errors.Is(err, ErrStopSequence) {
		return nil, c.HTTP.explain(err)
	}
	return c.response(), nil
}

// Prepare checks the request, and makes its tools and messages fit the named API.
// It may replace c.Request with a copy.
func (c *Call) Prepare(api string, rules HistoryRules) (err error) {
	c.identity, c.Tools = c.Service.identity(api), c.Service.offer(c.Request)
	switch choice := c.Request.ToolChoice; {
	case choice.Name != "" && c.Tools.Names[c.Service.Tools.Name(choice.Name)] == "":
		return fmt.Errorf("the model must call %q, which is not among the tools that it can be shown", choice.Name)
	case choice.Mode == llm.ToolsRequired && len(c.Tools.Names) == 0:
		return errors.New("the model must call a tool, but there is none that it can be shown")
	}
	if rules.NoForcedTool {
		c.askForTool()
	}
	c.Messages, err = arrange(c.Request.Messages, rules)
	return err
}

// askForTool turns a choice that forces a tool into a last message that asks for it.
func (c *Call) askForTool() {
	req, tool := *c.Request, "one of your tools"
	if req.ToolChoice.Name != "" {
		tool = "the tool " + c.Service.Tools.Name(req.ToolChoice.Name)
	} else if req.ToolChoice.Mode != llm.ToolsRequired {
		return
	}
	req.ToolChoice, req.Messages = llm.ToolChoice{}, append(slices.Clip(req.Messages), llm.User("[Answer by calling "+tool+".]"))
	c.Request = &req
}

// Reasoning returns what this provider left in m to be sent back.
func (c *Call) Reasoning(m llm.Message) []json.RawMessage {
	var kept []json.RawMessage
	for _, p := range m.Parts {
		if r := p.Reasoning; r != nil && r.Provider == c.identity && valid(r.Data) {
			kept = append(kept, r.Data)
		}
	}
	return kept
}

// PastCall returns a call of an earlier message in a form that the service takes
// back. A model may have written anything, and services parse their history.
func (c *Call) PastCall(tc *llm.ToolCall) (name, arguments string) {
	arguments = strings.Trim(tc.Arguments, " \t\r\n")
	if !strings.HasPrefix(arguments, "{") || !valid([]byte(arguments)) {
		arguments = "{}"
	}
	return c.Service.Tools.Name(tc.Name), arguments
}

// OutputSchema returns the request's output schema in the service's dialect.
func (c *Call) OutputSchema() (toolschema.Output, error) {
	if len(c.Request.OutputSchema) == 0 {
		return toolschema.Output{}, nil
	}
	output, err := toolschema.RepairOutput(c.Request.OutputSchema, c.Service.Tools.Dialect)
	if err != nil {
		return output, Unsupported("the OutputSchema cannot be used: %v", err)
	}
	return output, nil
}

// Stops returns the first few stop sequences that a service takes; none takes a
// blank one. [Answer.AddText] applies them all.
func (c *Call) Stops(most int) []string {
	var stops []string
	for _, stop := range c.Request.Stop {
		if len(stops) < most && strings.TrimSpace(stop) != "" {
			stops = append(stops, stop)
		}
	}
	return stops
}

// response turns what has arrived into the answer.
func (c *Call) response() *llm.Response {
	a := c.Out
	a.show(a.text.Len())
	resp := &llm.Response{
		Message:    llm.Message{Role: llm.RoleAssistant},
		Model:      cmp.Or(a.Model, c.Service.Model),
		StopReason: cmp.Or(a.Stop, llm.StopEnd),
		Usage:      a.Usage,
		Omitted:    c.Tools.omitted,
	}
	parts := &resp.Message.Parts
	for _, data := range a.Reasoning {
		*parts = append(*parts, llm.Part{Type: llm.PartReasoning, Reasoning: &llm.Reasoning{Provider: c.identity, Data: data}})
	}
	if a.HasText() {
		*parts = append(*parts, llm.Text(a.text.String()))
	}
	*parts = append(*parts, a.Media...)
	interrupted := resp.StopReason != llm.StopEnd
	seen := map[string]bool{"": true}
	for i, tc := range a.Calls {
		if seen[tc.ID] {
			tc.ID = "call_" + rand.Text()
		}
		seen[tc.ID] = true
		tc.Name = cmp.Or(c.Tools.Names[tc.Name], tc.Name)
		if interrupted && i == len(a.Calls)-1 && strings.TrimSpace(tc.Arguments) == "" {
			tc.Arguments = "{" // cut off before the first byte, which must not pass for no arguments
		}
		*parts = append(*parts, tc.Part())
	}
	if len(a.Calls) > 0 && !interrupted {
		resp.StopReason = llm.StopToolCalls // whatever the service said
	}
	return resp
}

func valid(data []byte) bool { return codec.Valid(data, codec.DefaultMaxDepth) == nil }

// ThinkingBudget returns the tokens that stand for an effort, for the older
// models that take a number.
func ThinkingBudget(effort llm.Effort) (int, bool) {
	budget, ok := map[llm.Effort]int{
		llm.EffortNone: 0, "minimal": 1024, llm.EffortLow: 2048, llm.EffortMedium: 8192, llm.EffortHigh: 16384, "xhigh": 24576, "max": 24576,
	}[effort]
	return budget, ok
}
