package server_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func readText(_ context.Context, req *server.Request, uri string) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: uri + "|" + req.Var("any") + "|" + req.Var("id")}}}, nil
}

func fillPrompt(_ context.Context, _ *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
	return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: mcp.Text("about " + args["topic"])}}}, nil
}

func TestResources(t *testing.T) {
	srv := newServer(t, server.Options{
		CacheTTL: time.Minute,
		ReadResource: func(ctx context.Context, req *server.Request, uri string) (*mcp.ReadResourceResult, error) {
			if uri == "else:where" {
				return readText(ctx, req, uri)
			}
			return nil, fmt.Errorf("open /private/path: %w", fs.ErrNotExist)
		},
	})
	must(t, errors.Join(
		srv.AddResource(mcp.Resource{URI: "db:///users/root", MIMEType: "text/plain"}, readText),
		srv.AddTemplate(mcp.ResourceTemplate{URITemplate: "db:///{+any}"}, readText),
		srv.AddTemplate(mcp.ResourceTemplate{URITemplate: "db:///users/{id}"}, readText),
	))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		equal(t, len(p.call("resources/list", "").at("result", "resources").list()), 1)
		equal(t, len(p.call("resources/templates/list", "").at("result", "resourceTemplates").list()), 2)
		for uri, want := range map[string]string{"db:///users/root": "||", "db:///users/a%20b": "||a b", "db:///x/y": "|x/y|", "else:where": "||"} {
			result := p.call("resources/read", fmt.Sprintf(`"uri":%q`, uri)).at("result")
			part := result.at("contents").list()[0]
			equal(t, part.at("uri").text(), uri)
			equal(t, part.at("text").text(), uri+want)
			equal(t, part.at("mimeType") != "", uri == "db:///users/root")
			equal(t, result.at("ttlMs") == "60000", version == modern)
		}
		equal(t, p.call("resources/read", `"uri":"no:such"`).at("error"),
			frame(fmt.Sprintf(`{"code":%d,"message":"resource not found: \"no:such\"","data":{"uri":"no:such"}}`, revision.Find(version).ResourceNotFound)))
	})
}

func TestPromptsAndCompletion(t *testing.T) {
	srv := newServer(t, server.Options{Complete: func(_ context.Context, _ *server.Request, p *mcp.CompleteParams) (*mcp.Completion, error) {
		return &mcp.Completion{Values: strings.Fields(strings.Repeat(p.Context.Arguments["lang"]+p.Argument.Value+" ", 150))}, nil
	}})
	must(t, srv.AddPrompt(mcp.Prompt{Name: "p", Arguments: []mcp.PromptArgument{{Name: "topic", Required: true}}}, fillPrompt))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		equal(t, len(p.call("prompts/list", "").at("result", "prompts").list()), 1)
		contains(t, p.call("prompts/get", `"name":"p","arguments":{"topic":"Go"}`), "about Go", `"user"`)
		contains(t, p.call("prompts/get", `"name":"p"`).at("error"), "-32602", "topic")
		equal(t, p.call("prompts/get", `"name":"q"`).code(), "-32602")
		got := p.call("completion/complete", `"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"topic","value":"x"},"context":{"arguments":{"lang":"go"}}`)
		equal(t, len(got.at("result", "completion", "values").list()), 100)
		contains(t, got, `"gox"`, `"total":150`, `"hasMore":true`)
	})
}

func TestCapabilitiesFollowTheHandlers(t *testing.T) {
	srv := newServer(t, server.Options{Instructions: "first"})
	must(t, srv.AddPrompt(mcp.Prompt{Name: "p"}, fillPrompt))
	p := dial(t, srv, handshake, "{}")
	equal(t, p.greeted.at("capabilities"), `{"prompts":{"listChanged":true},"logging":{}}`)
	equal(t, p.greeted.at("instructions").text(), "first")
	for _, method := range []string{"tools/list", "resources/list", "tasks/list", "unheard"} {
		equal(t, p.call(method, "").code(), "-32601")
	}
	srv.SetInstructions("second")
	srv.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
	p = dial(t, srv, modern, "{}")
	equal(t, p.greeted.at("capabilities"), `{"tools":{}}`)
	equal(t, p.greeted.at("instructions").text(), "second")
	equal(t, p.call("prompts/list", "").code(), "-32601")
	equal(t, p.call("subscriptions/listen", `"notifications":{"toolsListChanged":true}`).at("params", "notifications"), "{}")
}

func TestChangesAreCoalesced(t *testing.T) {
	eachOf(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) {
			srv := newServer(t, server.Options{})
			addTool(t, srv, "first", sayOK)
			must(t, srv.AddPrompt(mcp.Prompt{Name: "p"}, fillPrompt))
			p := dial(t, srv, version, "{}")
			if version == modern {
				equal(t, p.call("subscriptions/listen", `"notifications":{"toolsListChanged":true}`).at("method"), `"notifications/subscriptions/acknowledged"`)
			}
			for i := range 50 {
				addTool(t, srv, fmt.Sprint("t", i), sayOK)
			}
			f := p.next()
			equal(t, f.at("method").text(), mcp.NotifyToolsChanged)
			equal(t, f.at("params", "_meta", mcp.MetaSubscriptionID) == "2", version == modern)

			// A new handler under the same definition is no change to the list.
			addTool(t, srv, "first", func(context.Context, *server.Request) (string, error) { return "new", nil })
			equal(t, srv.RemoveTool("absent"), false)
			time.Sleep(time.Second)
			equal(t, p.tool("first", "{}").said(), "new")

			equal(t, srv.RemovePrompt("p"), true)
			time.Sleep(time.Second)
			if version != modern { // which did not ask for it
				equal(t, p.next().at("method").text(), mcp.NotifyPromptsChanged)
			}
			equal(t, p.call("prompts/list", "").at("result", "prompts"), "[]")
		})
	})
}

func TestSubscriptions(t *testing.T) {
	eachOf(t, func(t *testing.T, version string) {
		ended := make(chan string, 10)
		srv := newServer(t, server.Options{
			ReadResource: readText, Limits: server.Limits{Subscriptions: 3},
			Subscribe: func(_ context.Context, _ *server.Request, uri string) error {
				if uri == "a:secret" {
					return fs.ErrNotExist
				}
				return nil
			},
			Unsubscribe: func(uri string) { ended <- uri },
		})
		p := dial(t, srv, version, "{}")
		if version == modern {
			contains(t, p.call("subscriptions/listen", `"notifications":{"resourceSubscriptions":["a:1","a:2","a:3","a:4"]}`).at("error"), "resource subscriptions (3)")
			ack := p.call("subscriptions/listen", `"notifications":{"resourceSubscriptions":["a:1","a:secret","a:2"]}`)
			equal(t, ack.at("params", "notifications", "resourceSubscriptions"), `["a:1","a:2"]`)
		} else {
			equal(t, p.call("resources/subscribe", `"uri":"a:secret"`).code(), "-32002")
			for _, uri := range []string{"a:1", "a:2", "a:3"} {
				equal(t, p.call("resources/subscribe", `"uri":"`+uri+`"`).at("result"), "{}")
			}
			contains(t, p.call("resources/subscribe", `"uri":"a:4"`).at("error"), "resource subscriptions (3)")
			equal(t, p.call("resources/unsubscribe", `"uri":"a:3"`).at("result"), "{}")
			equal(t, <-ended+<-ended, "a:4a:3")
		}
		for _, uri := range []string{"a:secret", "a:3", "a:2"} {
			srv.ResourceUpdated(uri)
		}
		equal(t, p.next().at("params", "uri").text(), "a:2")
		if version == modern {
			p.send(cancellation(p.lastID))
		} else {
			p.in.Close()
		}
		equal(t, <-ended+<-ended, "a:1a:2")
	})
}
