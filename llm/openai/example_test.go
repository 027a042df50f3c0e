package openai_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
)

func Example() {
	// This stands in for llama.cpp, vLLM or any other compatible server.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Paris."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer service.Close()

	model, err := openai.New(openai.Options{BaseURL: service.URL + "/v1", Model: "local"})
	if err != nil {
		log.Fatal(err)
	}
	req := &llm.Request{Messages: []llm.Message{llm.User("What is the capital of France?")}}
	resp, err := model.Generate(context.Background(), req, func(d llm.Delta) { fmt.Print(d.Text) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("", resp.StopReason)
	// Output: Paris. end
}

func ExampleFromEnv() {
	model, err := openai.FromEnv(openai.Options{Model: "ollama:qwen3:8b"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Model())
	// Output: qwen3:8b
}
