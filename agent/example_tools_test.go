package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func ExampleFunc() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("lookup", `{"id":7}`), mcptest.Say("It has shipped."))

	type Query struct {
		ID int64 `json:"id" jsonschema:"The number of the order"`
	}
	lookup, err := agent.Func("lookup", "Find an order", func(_ context.Context, in Query) (string, error) {
		return fmt.Sprintf("order %d has shipped", in.ID), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{lookup}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, nil, llm.User("Where is order 7?"), printResults); err != nil {
		log.Fatal(err)
	}
	// Output: lookup gave order 7 has shipped
}

func printResults(e agent.Event) {
	if e.Kind == agent.ToolFinished {
		fmt.Println(strings.TrimSpace(e.Agent+" "+e.Call.Name), "gave", e.Result.Text())
	}
}

func ExampleAgent_AsTool() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("accountant", `{"task":"Add 2 and 3"}`), mcptest.Say("You owe 5."))
	small := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":3}`), mcptest.Say("The sum is 5."))

	accountant, err := agent.New(s, agent.Options{Provider: small, System: "You are a careful accountant."})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{accountant.AsTool("accountant", "Work out a sum")}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, nil, llm.User("What do I owe?"), printResults); err != nil {
		log.Fatal(err)
	}
	// Output:
	// accountant calc:add gave 5
	// accountant gave The sum is 5.
}

func ExampleSubAgent() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("accountant", `{"task":"Add 2 and 3"}`), mcptest.Say("You owe 5."))
	small := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":3}`), mcptest.Say("The sum is 5."))

	// It can be made before any Session, and serves each user with their own.
	accountant, err := agent.SubAgent("accountant", "Work out a sum", agent.Options{Provider: small})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{accountant}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, nil, llm.User("What do I owe?"), printResults); err != nil {
		log.Fatal(err)
	}
	// Output:
	// accountant calc:add gave 5
	// accountant gave The sum is 5.
}

func ExampleAgent_Do() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	bot, err := agent.New(s, agent.Options{Provider: mcptest.NewModel()})
	if err != nil {
		log.Fatal(err)
	}
	small := mcptest.NewModel(mcptest.Say("Sums"))

	res, err := bot.Do(ctx, agent.Turn{
		Input:    llm.User("What is 2 + 3?"),
		System:   "Give the message a title of one word.",
		Provider: small,
		Tools:    []string{}, // none
		Limits:   agent.Limits{AnswerTokens: 20},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Text, len(small.Requests()[0].Tools))
	// Output: Sums 0
}

func ExampleExtract() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	bot, err := agent.New(s, agent.Options{Provider: mcptest.NewModel(
		mcptest.CallTool("final_answer", `{"cents":1250,"currency":"euro"}`), // is sent back
		mcptest.CallTool("final_answer", `{"cents":1250,"currency":"EUR"}`),
	)})
	if err != nil {
		log.Fatal(err)
	}

	type Invoice struct {
		Cents    int64  `json:"cents"`
		Currency string `json:"currency" enum:"EUR,USD"`
	}
	invoice, res, err := agent.Extract[Invoice](ctx, bot, agent.Turn{Input: llm.User("Please pay €12.50.")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(invoice, "in", res.Steps, "steps")
	// Output: {1250 EUR} in 2 steps
}

func ExampleEdit() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":300}`), mcptest.Say("It is 5."))

	bot, err := agent.New(s, agent.Options{Provider: model, Approve: func(_ context.Context, call agent.Call) error {
		if call.Edited {
			return nil // or an error, whose text the model reads as the reason
		}
		return agent.Edit(json.RawMessage(`{"a":2,"b":3}`)) // as a person has corrected them
	}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, nil, llm.User("What is 2 + 3?"), printResults); err != nil {
		log.Fatal(err)
	}
	// Output: calc:add gave 5
}

func ExampleCompaction() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model, small := mcptest.NewModel(mcptest.Say("You are Ada.")), mcptest.NewModel(mcptest.Say("The user is Ada."))
	conv := agent.Conversation{Messages: []llm.Message{llm.User("I am Ada."), llm.Assistant(strings.Repeat("Well met. ", 1070))}}

	bot, err := agent.New(s, agent.Options{
		Provider:   model,
		Limits:     agent.Limits{ContextTokens: 4000},
		Compaction: &agent.Compaction{Provider: small},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, &conv, llm.User("Who am I?"), nil); err != nil {
		log.Fatal(err)
	}
	fmt.Println(conv.Memory.Summary, len(conv.Messages), "messages are kept.")
	// Output: The user is Ada. 4 messages are kept.
}

// A result that is too large to show is kept, and the model can search it.
func Example_largeResult() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	logs, err := agent.Func("logs", "Get today's log", func(context.Context, struct{}) (string, error) {
		return strings.Repeat("all is well\n", 100_000) + "ERROR the disk is full\n", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Tools: []agent.Tool{logs}, Provider: mcptest.NewModel(
		mcptest.Reply{ToolCalls: []llm.ToolCall{{ID: "c1", Name: "logs"}}},
		mcptest.CallTool("search_result", `{"id":"c1","query":"error"}`),
		mcptest.Say("The disk is full."),
	)})
	if err != nil {
		log.Fatal(err)
	}
	res, err := bot.Run(ctx, nil, llm.User("What went wrong?"), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Conversation.Messages[4].Parts[0].ToolResult.Text())
	// Output: [offset 1200000] ERROR the disk is full
}

// With Resources set, the model can list and read what the servers offer.
func Example_resources() {
	ctx := context.Background()
	srv := server.New(server.Options{Name: "docs"})
	err := srv.AddResource(mcp.Resource{URI: "doc://hours", Name: "Opening hours"}, func(_ context.Context, _ *server.Request, uri string) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{URI: uri, Text: "9 to 5"}}}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	s, err := session.Connect(ctx, []session.Server{{Name: "docs", Endpoint: client.Endpoint{InProcess: srv}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	model := mcptest.NewModel(mcptest.CallTool("read_resource", `{"uri":"doc://hours"}`), mcptest.Say("From 9 to 5."))

	bot, err := agent.New(s, agent.Options{Provider: model, Resources: true})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bot.Run(ctx, nil, llm.User("When are you open?"), printResults); err != nil {
		log.Fatal(err)
	}
	// Output: read_resource gave 9 to 5
}

// A program with a loop of its own can use the Agent's two conversions.
func ExampleReply() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":3}`))
	tools, err := s.Tools(ctx)
	if err != nil {
		log.Fatal(err)
	}

	res, err := model.Generate(ctx, &llm.Request{Messages: []llm.Message{llm.User("What is 2 + 3?")}, Tools: agent.Definitions(tools)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	replies := llm.Message{Role: llm.RoleTool}
	for _, call := range res.Message.ToolCalls() {
		result := s.Call(ctx, call.Name, json.RawMessage(call.Arguments))
		replies.Parts = append(replies.Parts, agent.Reply(call.ID, result).Part())
	}
	fmt.Println(replies.Parts[0].ToolResult.Text())
	// Output: 5
}

func ExampleEvent_MarshalJSON() {
	event := agent.Event{Kind: agent.Text, Agent: "research", Parent: "call_1", Text: "Hello"}
	if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
		log.Fatal(err)
	}
	// Output: {"kind":"text","agent":"research","parent":"call_1","text":"Hello"}
}
