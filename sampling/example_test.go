package sampling_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/sampling"
)

func ExampleBridge() {
	model := mcptest.NewModel(mcptest.Say("A short summary."))
	bridge, err := sampling.NewBridge(sampling.Options{
		Models: []sampling.Model{{Name: "small", Provider: model}},
		Budget: sampling.Budget{MaxTokens: 500, RequestsPerMinute: 10},
		Approve: func(_ context.Context, req *sampling.Request) error {
			if req.Origin.Server != "docs" {
				return sampling.ErrDeclined
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	// A host grants this handler to its servers. Here it is called by hand.
	handler := bridge.Handler()
	params := &mcp.CreateMessageParams{
		Messages:  []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text("Summarize this.")}}},
		MaxTokens: 100,
	}
	for _, server := range []string{"docs", "stranger"} {
		result, err := handler.Sample(context.Background(), &sampling.Request{Origin: mcp.Origin{Server: server}, Params: params})
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(result.Content[0].Text)
	}
	// Output:
	// A short summary.
	// the user declined the sampling request (code -1)
}
