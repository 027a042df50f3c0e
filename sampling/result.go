package sampling

import (
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// toResult translates a model's answer for the server. Reasoning stays behind.
func toResult(req *llm.Request, resp *llm.Response) (*mcp.CreateMessageResult, error) {
	result := &mcp.CreateMessageResult{Role: mcp.RoleAssistant, StopReason: stopReason(resp.StopReason)}
	if text := resp.Message.Text(); text != "" {
		result.Content = append(result.Content, mcp.Text(text))
	}
	for _, p := range resp.Message.Parts {
		switch {
		case p.Type == llm.PartImage:
			result.Content = append(result.Content, mcp.Image(p.Data, p.MIMEType))
		case p.Type == llm.PartAudio:
			result.Content = append(result.Content, mcp.Audio(p.Data, p.MIMEType))
		case p.ToolCall != nil && len(req.Tools) > 0 && req.ToolChoice.Mode != llm.ToolsNone:
			input, err := p.ToolCall.Input()
			if err != nil && resp.StopReason == llm.StopMaxTokens {
				continue // the stop reason tells the server that something was cut
			}
			if err != nil {
				return nil, &failure{mcp.Errorf(mcp.CodeInternalError, "the model's call of %q: %v", p.ToolCall.Name, err), err}
			}
			result.Content = append(result.Content, mcp.Content{Type: mcp.ContentToolUse, ID: p.ToolCall.ID, Name: p.ToolCall.Name, Input: input})
			if result.StopReason == mcp.StopEndTurn {
				result.StopReason = mcp.StopToolUse
			}
		}
	}
	if len(result.Content) == 0 {
		result.Content = mcp.SamplingContent{mcp.Text("")}
	}
	return result, nil
}

// stopReason leaves out tool use, which follows from the content.
func stopReason(reason llm.StopReason) string {
	switch reason {
	case llm.StopEnd, llm.StopToolCalls, "":
		return mcp.StopEndTurn
	case llm.StopMaxTokens:
		return mcp.StopMaxTokens
	case llm.StopSequence:
		return mcp.StopSequence
	}
	return string(reason)
}
