package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	mebibyte   = 1 << 20
	maxMessage = 64 * mebibyte // every contender is allowed what Patchbay allows
	inFlight   = 64
)

// work is what one measurement does.
type work struct {
	HTTP     bool
	Pinned   bool // both processes share one core
	InFlight int
	Send     int     // the length of the text to echo
	Receive  int     // if set, the length of a text to ask for instead
	Payload  payload // what that text is
	List     int     // if set, the number of tools to list instead
}

// pair names the implementation at each end, and says if the gateway is between.
type pair struct {
	Client, Server string
	Relayed        bool
	Released       bool // the gateway, or else both ends, are those of the released commit
}

// job is all that a child process needs to know.
type job struct {
	Work     work
	Pair     pair
	Protocol string
	Span     time.Duration
	Gateway  string // the patchbay program
	Program  string // the benchmark program, if not this one
	Profile  string

	text string // what is sent or received; each child process makes it
}

// The contenders.
const (
	ours  = "patchbay"
	mcpGo = "mcp-go"
	goSDK = "go-sdk"
	floor = "floor"
)

// A contender is one implementation of both ends.
type contender interface {
	serveStdio(ctx context.Context, j job) error
	handler(j job) (http.Handler, error)
	// connect reaches the server at url or, if that is empty, starts it.
	connect(ctx context.Context, j job, url string) (caller, error)
}

func contenderNamed(name string) contender {
	return map[string]contender{ours: patchbay{}, mcpGo: markLabs{}, goSDK: official{}, floor: bare{}}[name]
}

// A caller is a connected client.
type caller interface {
	echo(ctx context.Context, text string) (string, error)
	fetch(ctx context.Context, size int) (string, error)
	orders(ctx context.Context) (n int, err error)
	list(ctx context.Context) (tools int, err error)
	Close() error
}

// The arguments of the two tools that every server has.
type (
	echoArgs struct {
		Text string `json:"text"`
	}
	fetchArgs struct {
		Size int `json:"size"`
	}
)

const (
	echoSchema  = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"],"additionalProperties":false}`
	fetchSchema = `{"type":"object","properties":{"size":{"type":"integer"}},"required":["size"],"additionalProperties":false}`
)

// filler is a tool that exists only to be listed.
type filler struct {
	name, description string
	schema            json.RawMessage
}

// fillers returns the tools that a server has besides echo and fetch.
func (w work) fillers() []filler {
	tools := make([]filler, max(w.List-2, 0))
	for i := range tools {
		tools[i] = filler{
			name:        fmt.Sprintf("tool_%04d", i),
			description: fmt.Sprintf("Looks up the records of collection %d that match a query, and returns the newest first.", i),
			schema: fmt.Appendf(nil, `{"type":"object","properties":{"query":{"type":"string","description":"What to look for in collection %d"},`+
				`"limit":{"type":"integer","minimum":1,"maximum":100},"tags":{"type":"array","items":{"type":"string"}}},"required":["query"]}`, i),
		}
	}
	return tools
}

// orders returns what the tool of that name gives. Only servers with any have it.
func (w work) orders() orders {
	if w.Payload != structured {
		return orders{}
	}
	return newOrders(w.Receive)
}

// step returns a function that does the work once and checks the result.
func (w work) step(c caller, want string) func(context.Context) error {
	counted := func(ctx context.Context, count func(context.Context) (int, error), want int) error {
		n, err := count(ctx)
		if err == nil && n != want {
			err = fmt.Errorf("got %d items, want %d", n, want)
		}
		return err
	}
	wantOrders := len(w.orders().Orders)
	return func(ctx context.Context) (err error) {
		var got string
		switch {
		case w.List > 0:
			return counted(ctx, c.list, w.List)
		case w.Payload == structured:
			return counted(ctx, c.orders, wantOrders)
		case w.Receive > 0:
			got, err = c.fetch(ctx, w.Receive)
		default:
			got, err = c.echo(ctx, want)
		}
		if err == nil && got != want {
			err = fmt.Errorf("got %.80q, want %.80q", got, want)
		}
		return err
	}
}

// pooledClient keeps a connection for each call in flight, as Patchbay does by itself.
func pooledClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * inFlight, DisableCompression: true}}
}
