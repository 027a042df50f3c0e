package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// Options configure a [Server]. The zero value works.
type Options struct {
	// Name and Version identify the server to clients. The defaults are "server" and
	// "0". The next four are for display.
	Name, Version                  string
	Title, Description, WebsiteURL string
	Icons                          []mcp.Icon

	// Instructions tell a client's model how to use the server.
	Instructions string

	// Protocols restricts the revisions that are served. Empty means all.
	Protocols []string

	// StateKey is the secret, of at least 32 random bytes, that seals what travels
	// through the client between the rounds of a call. Replicas that share it can
	// serve each other's rounds. Nil means a random key of this server's own.
	StateKey []byte

	// CacheTTL is how long a client may reuse a listing, or a resource that sets
	// no time of its own. By default it may not. CacheScope says who may reuse it, and
	// the default is only the same user.
	CacheTTL   time.Duration
	CacheScope mcp.CacheScope

	Limits Limits
	HTTP   HTTPOptions

	// Logger gets panics and rejected messages. Nil means silence.
	Logger *slog.Logger

	// CallTool runs the calls that name no added tool; [Request.Name] has the name.
	// For one that it does not know it should return [mcp.CodeInvalidParams].
	CallTool ToolHandler

	// BeforeList runs before the first page of a listing, which [Request.Method]
	// names. What it adds or removes shows in that listing.
	BeforeList func(ctx context.Context, req *Request)

	// ReadResource reads the URIs that no resource or template matches.
	ReadResource ResourceHandler

	// Complete suggests values for an argument of a prompt or a template. Values
	// beyond the protocol's 100 are cut off.
	Complete func(ctx context.Context, req *Request, params *mcp.CompleteParams) (*mcp.Completion, error)

	// Subscribe decides whether a client may follow a resource, in either era. An
	// error refuses it; a subscriptions/listen stream then goes on without that
	// URI. Without this hook, any URI that has a reader may be followed.
	Subscribe func(ctx context.Context, req *Request, uri string) error
	// Unsubscribe is called once for each subscription that was accepted, when it
	// ends: by request, or with its stream or connection.
	Unsubscribe func(uri string)

	// OnRequest serves methods that the protocol does not define; [Request.Method]
	// says which. The result must encode as an object, or be nil. For a method that
	// it does not know it should return an error with [mcp.CodeMethodNotFound].
	OnRequest func(ctx context.Context, req *Request, params json.RawMessage) (any, error)
	// OnNotification gets every notification but cancellations, in the order of
	// their connection. Conn is nil where there is none; see [Request.Conn].
	OnNotification func(ctx context.Context, conn *Conn, method string, params json.RawMessage)
}

// Limits bound what a client can cost. A zero field takes its default, and the error
// for an exceeded limit names it.
type Limits struct {
	// MessageBytes bounds one message in either direction, and an HTTP body. The
	// default is 64 MiB.
	MessageBytes int
	// Depth bounds the nesting of a message. The default is 512.
	Depth int
	// InFlight bounds the requests under way on one connection or protocol session.
	// The default is 4,096.
	InFlight int
	// PageSize bounds the entries in a page of a listing. The default is 2,000.
	PageSize int
	// Rounds bounds how often one call may ask for input. The default is 16.
	Rounds int
	// Subscriptions bounds the resources that one connection or stream follows. The
	// default is 4,096.
	Subscriptions int
	// Tasks bounds the tasks that are kept. The oldest finished one makes room. The
	// default is 4,096.
	Tasks int
	// Input is the wait for a client's answer, and the life of sealed state. The
	// default is an hour.
	Input time.Duration
	// TaskTTL is the life of a task, from its start. The default is an hour.
	TaskTTL time.Duration
	// Linger is the time that calls get to finish once a stream's input has ended. The
	// default is 2 seconds.
	Linger time.Duration
}

// Validate reports what is wrong with the options.
func (o Options) Validate() error {
	return errors.Join(servercore.New(o.core()).Err(), o.HTTP.core().Auth.Validate())
}

func (o Options) core() servercore.Config {
	cfg := servercore.Config{
		Info: mcp.Implementation{
			Name: cmp.Or(o.Name, "server"), Version: cmp.Or(o.Version, "0"),
			Title: o.Title, Description: o.Description, WebsiteURL: o.WebsiteURL, Icons: o.Icons,
		},
		Protocols: o.Protocols, StateKey: o.StateKey, CacheTTL: o.CacheTTL, CacheScope: o.CacheScope,
		Limits: servercore.Limits(o.Limits), Logger: o.Logger, Unsubscribe: o.Unsubscribe,
	}
	if o.CallTool != nil {
		cfg.CallTool = func(ctx context.Context, c *servercore.Call, args json.RawMessage) (*mcp.CallToolResult, error) {
			return o.CallTool(ctx, &Request{call: c}, args)
		}
	}
	if o.BeforeList != nil {
		cfg.BeforeList = func(ctx context.Context, c *servercore.Call) { o.BeforeList(ctx, &Request{call: c}) }
	}
	if o.ReadResource != nil {
		cfg.ReadResource = o.ReadResource.core
	}
	if o.Complete != nil {
		cfg.Complete = func(ctx context.Context, c *servercore.Call, params *mcp.CompleteParams) (*mcp.Completion, error) {
			return o.Complete(ctx, &Request{call: c}, params)
		}
	}
	if o.Subscribe != nil {
		cfg.Subscribe = func(ctx context.Context, c *servercore.Call, uri string) error {
			return o.Subscribe(ctx, &Request{call: c}, uri)
		}
	}
	if o.OnRequest != nil {
		cfg.OnRequest = func(ctx context.Context, c *servercore.Call, params json.RawMessage) (any, error) {
			return o.OnRequest(ctx, &Request{call: c}, params)
		}
	}
	if o.OnNotification != nil {
		cfg.OnNotification = func(ctx context.Context, c *servercore.Conn, method string, params json.RawMessage) {
			o.OnNotification(ctx, wrapConn(c), method, params)
		}
	}
	return cfg
}
