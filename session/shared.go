package session

import (
	"context"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
)

// A Shared is one supervised connection, with one catalogue, for any number of
// Sessions. Put it in [Server.Shared].
//
// A request that the server makes during a call goes to the handlers of that
// call's Session. Where the wire cannot say whose it is, a question is declined,
// sampling is refused, and the roots are those given to [Share].
type Shared struct {
	server *upstream.Server
}

// Share prepares a connection, which starts when the first Session uses it. Of
// opts, which may be nil, it reads Info, Extensions, Handlers, Store and Logger.
func Share(server Server, opts *Options) (*Shared, error) {
	if err := server.Validate(); err != nil {
		return nil, err
	}
	o := opts.orDefault()
	o.User = ""
	// A handshake advertises once for all users to come, so it offers questions
	// whoever they turn out to be. Sampling spends money, and must be granted.
	server.Handlers = mergeHandlers(server.Handlers, o.Handlers)
	server.Handlers.Elicitation = elicitation.DeclineAll()
	if server.Handlers.Sampling.Sample != nil {
		server.Handlers.Sampling.Sample = refuseSampling
	}
	cfg := server.config(&o, upstream.NewCommons())
	cfg.Shared = true
	return &Shared{upstream.New(cfg)}, nil
}

func refuseSampling(context.Context, *sampling.Request) (*mcp.CreateMessageResult, error) {
	return nil, &mcp.Error{Code: -1, Message: "sampling refused: the request belongs to no one user of this shared connection"}
}

// Close stops the server. Sessions that still have it show it as [Stopped].
func (sh *Shared) Close() error {
	sh.server.Close()
	return nil
}
