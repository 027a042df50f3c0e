package sampling

import (
	"context"

	"github.com/patchbay/patchbay/mcp"
)

// A Handler answers sampling requests, for every protocol revision. The zero
// Handler grants nothing, and servers are not told that the host can sample.
type Handler struct {
	// Sample answers one request, and may be called concurrently. An *mcp.Error
	// goes to the server as it is; a refusal has code -1.
	Sample func(ctx context.Context, req *Request) (*mcp.CreateMessageResult, error)
	// Tools says that Sample honours the tools and the tool choice of a request.
	Tools bool
}

// A Request is a server's request for a model's message.
type Request struct {
	Origin mcp.Origin // who asks
	Params *mcp.CreateMessageParams
}
