package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay/patchbay/llm"
)

// eino is Eino's ReAct agent with its own OpenAI adapter. Its tools are a thin
// adapter over the official MCP SDK, which validates nothing.
type eino struct {
	*mcp.ClientSession
	bot    *react.Agent
	input  []*schema.Message
	onText func(string)
}

func openEino(ctx context.Context, modelURL string, messages int) (contender, error) {
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: baseURL(modelURL, messages), Model: "stand-in", APIKey: "none"})
	if err != nil {
		return nil, err
	}
	e := &eino{input: einoMessages(append(history(messages), llm.User(question)))}
	client := mcp.NewClient(&mcp.Implementation{Name: "step", Version: "1"}, nil)
	if e.ClientSession, err = client.Connect(ctx, &mcp.CommandTransport{Command: standIn("tools")}, nil); err != nil {
		return nil, err
	}
	config := &react.AgentConfig{ToolCallingModel: model, StreamToolCallChecker: e.watch}
	for i := range tools {
		params := new(jsonschema.Schema)
		if err := json.Unmarshal([]byte(toolSchema), params); err != nil {
			return nil, errors.Join(err, e.Close())
		}
		info := &schema.ToolInfo{Name: alias(i), Desc: description(i), ParamsOneOf: schema.NewParamsOneOfByJSONSchema(params)}
		config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, einoTool{e.ClientSession, toolName(i), info})
	}
	e.bot, err = react.NewAgent(ctx, config)
	return e, err
}

func einoMessages(messages []llm.Message) (all []*schema.Message) {
	for _, m := range messages {
		converted := &schema.Message{Role: schema.RoleType(m.Role), Content: m.Text()}
		for _, call := range m.ToolCalls() {
			converted.ToolCalls = append(converted.ToolCalls, schema.ToolCall{
				ID: call.ID, Type: "function", Function: schema.FunctionCall{Name: call.Name, Arguments: call.Arguments},
			})
		}
		if reply := m.Parts[0].ToolResult; reply != nil {
			converted = schema.ToolMessage(reply.Text(), reply.CallID)
		}
		all = append(all, converted)
	}
	return all
}

// watch is the check that Eino needs for a model that writes text before its tool
// calls. It passes the text on too, which spares Eino a further copy of the stream.
func (e *eino) watch(_ context.Context, stream *schema.StreamReader[*schema.Message]) (called bool, err error) {
	defer stream.Close()
	for {
		m, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil || len(m.ToolCalls) > 0:
			return err == nil, err
		case m.Content != "":
			e.onText(m.Content)
		}
	}
}

func (*eino) prepare(context.Context) error { return nil }

func (e *eino) turn(ctx context.Context, onText func(string)) error {
	e.onText = onText
	stream, err := e.bot.Stream(ctx, slices.Clip(e.input))
	if err == nil {
		_, err = schema.ConcatMessageStream(stream)
	}
	return err
}

type einoTool struct {
	session *mcp.ClientSession
	name    string
	info    *schema.ToolInfo
}

func (t einoTool) Info(context.Context) (*schema.ToolInfo, error) { return t.info, nil }

func (t einoTool) InvokableRun(ctx context.Context, args string, _ ...tool.Option) (string, error) {
	result, err := t.session.CallTool(ctx, &mcp.CallToolParams{Name: t.name, Arguments: json.RawMessage(args)})
	if err != nil || result.IsError {
		return "", errors.Join(fmt.Errorf("%s failed", t.name), err)
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}
