// Package demo has the two servers that the chat starts when it is given no config.
// It is part of that example, not of the library, and may change in any release.
package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// New returns the server called name, which is "demo" or "docs".
func New(name string) (*server.Server, error) {
	switch name {
	case "demo":
		return newDemo()
	case "docs":
		return newDocs()
	}
	return nil, fmt.Errorf("there is no built-in server %q", name)
}

func newDemo() (*server.Server, error) {
	s := server.New(server.Options{Name: "demo", Version: "1.0", Instructions: "Small tools that show what a server can do."})
	return s, errors.Join(
		server.AddTool(s, mcp.Tool{Name: "echo", Description: "Repeat a text"}, echo),
		server.AddTool(s, mcp.Tool{Name: "add", Description: "Add two numbers"}, add),
		server.AddTool(s, mcp.Tool{Name: "slow", Description: "Work for some seconds, reporting progress"}, slow),
		server.AddTool(s, mcp.Tool{Name: "summarize", Description: "Have the host's model summarize a text (sampling)"}, summarize),
		server.AddTool(s, mcp.Tool{Name: "order", Description: "Take a coffee order from the user (a form)"}, order),
		server.AddTool(s, mcp.Tool{Name: "visit", Description: "Ask the user to visit the MCP site (a link)"}, visit),
		server.AddTool(s, mcp.Tool{Name: "roots", Description: "List the folders that the user works in (roots)"}, listRoots),
	)
}

type textIn struct {
	Text string `json:"text"`
}

func echo(_ context.Context, _ *server.Request, in textIn) (string, error) { return in.Text, nil }

type addIn struct {
	A float64 `json:"a"`
	B float64 `json:"b"`
}

type addOut struct {
	Sum float64 `json:"sum"`
}

func add(_ context.Context, _ *server.Request, in addIn) (addOut, error) {
	return addOut{in.A + in.B}, nil
}

type slowIn struct {
	Seconds *float64 `json:"seconds,omitempty" jsonschema:"how long to work, up to 300; 3 if absent"`
}

func slow(ctx context.Context, req *server.Request, in slowIn) (string, error) {
	const steps = 20
	seconds := 3.0
	if in.Seconds != nil {
		seconds = *in.Seconds
	}
	if seconds < 0 || seconds > 300 {
		return "", errors.New("seconds must be from 0 to 300")
	}
	for step := range steps {
		req.Progress(mcp.Progress{Progress: float64(step), Total: steps, Message: fmt.Sprintf("step %d of %d", step+1, steps)})
		select {
		case <-time.After(time.Duration(seconds / steps * float64(time.Second))):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return fmt.Sprintf("Worked for %g s.", seconds), nil
}

func summarize(_ context.Context, req *server.Request, in textIn) ([]mcp.Content, error) {
	reply, err := req.Sample("summary", &mcp.CreateMessageParams{
		SystemPrompt: "Summarize the user's text in one sentence.",
		Messages:     []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text(in.Text)}}},
		MaxTokens:    200,
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, errors.New("this tool needs a host that has a model")
	}
	if err != nil {
		return nil, err
	}
	return reply.Content, nil
}

type coffee struct {
	Name  string `json:"name" title:"Name" jsonschema:"to write on the cup"`
	Drink string `json:"drink" title:"Drink" enum:"espresso,latte,filter" default:"latte"`
	Cups  int    `json:"cups" title:"Cups" default:"1"`
	ToGo  bool   `json:"toGo" title:"To go" default:"false"`
}

func order(_ context.Context, req *server.Request, _ struct{}) (string, error) {
	c, action, err := server.Form[coffee](req, "order", "What would you like?")
	switch {
	case err != nil:
		return "", err
	case action != mcp.ElicitAccept:
		return fmt.Sprintf("Nothing was ordered (%s).", action), nil
	case c.Cups < 1:
		return "", errors.New("an order needs at least one cup")
	case c.ToGo:
		return fmt.Sprintf("%d × %s for %s, to go.", c.Cups, c.Drink, c.Name), nil
	}
	return fmt.Sprintf("%d × %s for %s.", c.Cups, c.Drink, c.Name), nil
}

func visit(_ context.Context, req *server.Request, _ struct{}) (string, error) {
	reply, err := req.Elicit("visit", &mcp.ElicitParams{
		Mode: "url", Message: "Have a look at the protocol's own site.", URL: "https://modelcontextprotocol.io/",
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("The user's answer: %s.", reply.Action), nil
}

func listRoots(_ context.Context, req *server.Request, _ struct{}) (string, error) {
	roots, err := req.Roots("roots")
	if err != nil {
		return "", err
	}
	if len(roots) == 0 {
		return "The host shares no folder.", nil
	}
	uris := make([]string, len(roots))
	for i, root := range roots {
		uris[i] = root.URI
	}
	return strings.Join(uris, "\n"), nil
}
