package tool

import (
	"context"
	"encoding/json"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolview"
)

// searchTools returns the tools that stand in for a large catalogue.
func searchTools() []Tool {
	var defined []Definition
	for _, d := range toolview.SearchDefinitions() {
		definition := Define(d.Name, d.Description, d.InputSchema)
		definition.Quiet, definition.Lenient = true, true
		defined = append(defined, definition)
	}
	defined[2].Guarded = true // its calls are meant for a server, also if they cannot be unwrapped
	return []Tool{
		New(defined[0], func(ctx context.Context, c *Call) client.Result {
			return Text(c.Offer.catalog.RunSearch(ctx, c.Arguments))
		}),
		New(defined[1], func(_ context.Context, c *Call) client.Result {
			text, err := c.Offer.catalog.RunDescribe(c.Arguments)
			return Text(text, c.Offer.hint(err, codec.Unquote(codec.Get(c.Arguments, "name"))))
		}),
		callTool{defined[2]},
	}
}

type callTool struct{ definition Definition }

func (t callTool) Definition() Definition { return t.definition }

func (callTool) Unwrap(args json.RawMessage) (string, json.RawMessage, error) {
	return toolview.Unwrap(args)
}

// Run is never reached: a call is unwrapped or refused.
func (callTool) Run(context.Context, *Call) client.Result {
	return client.Failed(client.ErrUnknownTool)
}
