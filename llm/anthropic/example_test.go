package anthropic_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
)

func Example() {
	// This stands in for the service. A real program leaves out BaseURL and APIKey.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type":"message","content":[{"type":"text","text":"The Nile."}],"stop_reason":"end_turn"}`)
	}))
	defer service.Close()

	model, err := anthropic.New(anthropic.Options{BaseURL: service.URL, APIKey: "none"})
	if err != nil {
		log.Fatal(err)
	}
	req := &llm.Request{Messages: []llm.Message{llm.User("Name a river.")}, Effort: llm.EffortLow}
	if _, err := model.Generate(context.Background(), req, func(d llm.Delta) { fmt.Print(d.Text) }); err != nil {
		log.Fatal(err)
	}
	// Output: The Nile.
}
