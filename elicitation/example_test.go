package elicitation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

// booking stands for a server's question. In a host, the client calls Handle.
var booking = &elicitation.Request{
	Origin: mcp.Origin{Server: "diner"},
	Params: &mcp.ElicitParams{
		Message:         "Book a table",
		RequestedSchema: json.RawMessage(`{"type":"object","required":["guests"],"properties":{"guests":{"type":"integer","minimum":1}}}`),
	},
}

func ExampleHandler() {
	h := elicitation.Handler{
		Form: func(_ context.Context, form *elicitation.Form) (elicitation.Answer, error) {
			fmt.Printf("%s asks: %s\n", form.Origin.Server, form.Message)
			values := map[string]any{}
			for _, field := range form.Fields {
				value, err := field.Parse("4") // what the person typed
				if err != nil {
					return elicitation.Answer{Action: elicitation.Cancel}, nil
				}
				values[field.Name] = value
			}
			return elicitation.Answer{Action: elicitation.Accept, Values: values}, nil
		},
	}
	res, err := h.Handle(context.Background(), booking)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Action, string(res.Content))
	// Output:
	// diner asks: Book a table
	// accept {"guests":4}
}

func ExampleTerminal() {
	term := &elicitation.Terminal{In: strings.NewReader("0\n2\nyes\n"), Out: io.Discard} // or os.Stdin and os.Stderr
	res, err := term.Handler().Handle(context.Background(), booking)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Action, string(res.Content))
	// Output: accept {"guests":2}
}

func ExampleFiller() {
	filler := elicitation.Filler{Provider: mcptest.NewModel(mcptest.Say(`{"guests": 6}`)), Next: elicitation.DeclineAll()}
	ctx := elicitation.WithConversation(context.Background(), []llm.Message{llm.User("Dinner for six, please")})
	res, err := filler.Handler().Handle(ctx, booking)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Action, string(res.Content))
	// Output: accept {"guests":6}
}
