package llm_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

// shouter is a model that repeats the last message, louder.
type shouter struct{}

func (shouter) Generate(_ context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	text := strings.ToUpper(req.Messages[len(req.Messages)-1].Text())
	if onDelta != nil {
		onDelta(llm.Delta{Text: text})
	}
	return &llm.Response{Message: llm.Assistant(text), StopReason: llm.StopEnd}, nil
}

func ExampleProvider() {
	var model llm.Provider = shouter{}
	resp, err := model.Generate(context.Background(), &llm.Request{Messages: []llm.Message{llm.User("hello")}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resp.Message.Text())
	// Output: HELLO
}

func ExampleToolCall_Input() {
	_, err := llm.ToolCall{Name: "fs__delete", Arguments: `{"path": "/tm`}.Input()
	fmt.Println(err)
	// Output: the arguments are not one complete JSON object
}

func ExampleFallback() {
	down := mcptest.NewModel(mcptest.Reply{Err: &llm.Error{Status: 503, Message: "overloaded"}})
	model := llm.Fallback(down, shouter{})
	resp, err := model.Generate(context.Background(), &llm.Request{Messages: []llm.Message{llm.User("hello")}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resp.Message.Text())
	// Output: HELLO
}

func ExampleKindOf() {
	err := fmt.Errorf("my provider: %w", &llm.Error{Status: 400, Message: "the prompt is too long"})
	fmt.Println(llm.KindOf(err))
	// Output: too_long
}
