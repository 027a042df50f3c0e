package gemini_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/gemini"
)

func Example() {
	// This stands in for the service. A real program leaves out BaseURL and APIKey.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"candidates":[{"content":{"parts":[{"text":"The Nile."}]},"finishReason":"STOP"}]}`)
	}))
	defer service.Close()

	model, err := gemini.New(gemini.Options{BaseURL: service.URL, APIKey: "none"})
	if err != nil {
		log.Fatal(err)
	}
	req := &llm.Request{Messages: []llm.Message{llm.User("Name a river.")}, Effort: llm.EffortLow}
	if _, err := model.Generate(context.Background(), req, func(d llm.Delta) { fmt.Print(d.Text) }); err != nil {
		log.Fatal(err)
	}
	// Output: The Nile.
}
