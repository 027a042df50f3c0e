package sampling

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// maxStopBytes bounds the search that runs over each piece of an answer.
const maxStopBytes = 4096

// toRequest checks a server's request and translates it for a model.
func toRequest(p *mcp.CreateMessageParams) (*llm.Request, error) {
	req, err := translate(p)
	if err != nil {
		return nil, &failure{mcp.Errorf(mcp.CodeInvalidParams, "invalid sampling request: %v", err), err}
	}
	return req, nil
}

func translate(p *mcp.CreateMessageParams) (*llm.Request, error) {
	switch {
	case p == nil || len(p.Messages) == 0:
		return nil, errors.New("it has no messages")
	case p.MaxTokens <= 0:
		return nil, errors.New("maxTokens must be positive")
	}
	req := &llm.Request{System: p.SystemPrompt, MaxTokens: p.MaxTokens, Temperature: p.Temperature}
	stopBytes := 0
	for _, stop := range p.StopSequences {
		if stopBytes += len(stop); stopBytes > maxStopBytes {
			return nil, &mcp.LimitError{Limit: "stop sequences in bytes", Max: maxStopBytes}
		}
		if stop != "" {
			req.Stop = append(req.Stop, stop)
		}
	}
	for _, t := range p.Tools {
		if t.Name == "" {
			return nil, errors.New("a tool has no name")
		}
		req.Tools = append(req.Tools, llm.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema})
	}
	if p.ToolChoice != nil {
		switch mode := llm.ToolMode(p.ToolChoice.Mode); {
		case mode == llm.ToolsRequired && len(p.Tools) == 0:
			return nil, errors.New("a tool is required, but none is given")
		case mode == llm.ToolsRequired || mode == llm.ToolsNone:
			req.ToolChoice.Mode = mode
		case mode != "" && mode != "auto":
			return nil, fmt.Errorf("unknown tool choice %q", mode)
		}
	}

	open := map[string]bool{} // tool uses that await their results
	for i, m := range p.Messages {
		message, err := toMessage(m)
		if err == nil {
			err = balance(open, message)
		}
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		req.Messages = append(req.Messages, message)
	}
	return req, unanswered(open)
}

// balance checks that the results in m are just those that are awaited, and
// notes the ones that m asks for.
func balance(open map[string]bool, m llm.Message) error {
	for _, p := range m.Parts {
		if p.ToolResult != nil {
			if !open[p.ToolResult.CallID] {
				return fmt.Errorf("the tool result %q answers no open tool use", p.ToolResult.CallID)
			}
			delete(open, p.ToolResult.CallID)
		}
	}
	if err := unanswered(open); err != nil {
		return err
	}
	for _, call := range m.ToolCalls() {
		if call.ID == "" || open[call.ID] {
			return errors.New("each tool use needs an id of its own")
		}
		open[call.ID] = true
	}
	return nil
}

func unanswered(open map[string]bool) error {
	if len(open) == 0 {
		return nil
	}
	return fmt.Errorf("the result of tool use %q is missing", slices.Min(slices.Collect(maps.Keys(open))))
}

func toMessage(m mcp.SamplingMessage) (llm.Message, error) {
	out := llm.Message{Role: llm.Role(m.Role)}
	if m.Role != mcp.RoleUser && m.Role != mcp.RoleAssistant {
		return out, fmt.Errorf("unknown role %q", m.Role)
	}
	if len(m.Content) == 0 {
		return out, errors.New("it has no content")
	}
	if m.Role == mcp.RoleUser && m.Content[0].Type == mcp.ContentToolResult {
		out.Role = llm.RoleTool
	}
	for _, block := range m.Content {
		var (
			part llm.Part
			err  error
		)
		switch {
		case (block.Type == mcp.ContentToolResult) != (out.Role == llm.RoleTool):
			err = errors.New("tool results belong in a user message that holds nothing else")
		case block.Type == mcp.ContentToolResult:
			part, err = toToolResult(block)
		case block.Type == mcp.ContentToolUse && m.Role != mcp.RoleAssistant:
			err = errors.New("a tool use belongs in an assistant message")
		case block.Type == mcp.ContentToolUse:
			part = llm.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)}.Part()
		default:
			part, err = toPart(block)
		}
		if err != nil {
			return out, err
		}
		out.Parts = append(out.Parts, part)
	}
	return out, nil
}

func toToolResult(block mcp.Content) (llm.Part, error) {
	result := llm.ToolResult{CallID: block.ToolUseID, IsError: block.IsError}
	for _, inner := range block.Content {
		part, err := toPart(inner)
		if err != nil {
			return part, err
		}
		result.Parts = append(result.Parts, part)
	}
	if result.Text() == "" && len(block.StructuredContent) > 0 {
		result.Parts = append(result.Parts, llm.Text(string(block.StructuredContent)))
	}
	return result.Part(), nil
}

func toPart(block mcp.Content) (llm.Part, error) {
	switch block.Type {
	case mcp.ContentText:
		return llm.Text(block.Text), nil
	case mcp.ContentImage, mcp.ContentAudio:
		data, err := block.Bytes()
		if err != nil || len(data) == 0 || block.MIMEType == "" {
			return llm.Part{}, fmt.Errorf("an %s needs a MIME type and data in base64", block.Type)
		}
		return llm.Part{Type: llm.PartType(block.Type), MIMEType: block.MIMEType, Data: data}, nil
	case mcp.ContentResourceLink:
		// It is never read for the server, which could name another's resource.
		return llm.Text(strings.TrimSpace(fmt.Sprintf("[link to %s] %s %s", block.URI, block.Name, block.Description))), nil
	case mcp.ContentResource:
		if block.Resource != nil {
			return resourcePart(block.Resource)
		}
	}
	return llm.Part{}, fmt.Errorf("content of type %q cannot be given to a model", block.Type)
}

func resourcePart(r *mcp.ResourceContents) (llm.Part, error) {
	data, err := r.Bytes()
	switch kind, _, _ := strings.Cut(r.MIMEType, "/"); {
	case err != nil:
		return llm.Part{}, fmt.Errorf("the resource %q: %w", r.URI, err)
	case r.Blob == "" || kind == "text":
		return llm.Text(fmt.Sprintf("[resource %s]\n%s", r.URI, data)), nil
	case kind == "image":
		return llm.Image(data, r.MIMEType), nil
	case kind == "audio":
		return llm.Audio(data, r.MIMEType), nil
	}
	return llm.Text(fmt.Sprintf("[resource %s: %d bytes of %s, not shown]", r.URI, len(data), r.MIMEType)), nil
}
