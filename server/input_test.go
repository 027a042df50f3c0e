package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

var stateKey = []byte("a key of thirty-two bytes, or so")

func prompt(blocks ...mcp.Content) *mcp.CreateMessageParams {
	return &mcp.CreateMessageParams{MaxTokens: 9, Messages: []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: blocks}}}
}

// interview asks for three things at once, and then for a fourth.
func interview(ctx context.Context, req *server.Request) (string, error) {
	req.SetState(append(req.State(), 'x'))
	greeting, noName := askName(ctx, req)
	sampled, noSample := req.Sample("model", prompt(mcp.Text("hi")))
	roots, noRoots := req.Roots("roots")
	if err := errors.Join(noName, noSample, noRoots); err != nil {
		return "", fmt.Errorf("first: %w", err)
	}
	visit, err := req.Elicit("visit", &mcp.ElicitParams{Mode: mcp.ElicitURL, Message: "Go", URL: "https://example.invalid/"})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s %s %s %s %s", greeting, sampled.Content[0].Text, roots[0].URI, visit.Action, req.State()), nil
}

const interviewed = "hello Ada sampled file:///work accept xxx"

func TestOneHandlerServesBothEras(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "interview", interview)
	must(t, srv.AddResource(mcp.Resource{URI: "a:b"}, func(ctx context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
		text, err := interview(ctx, req)
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: text}}}, err
	}))
	must(t, srv.AddPrompt(mcp.Prompt{Name: "p"}, func(ctx context.Context, req *server.Request, _ map[string]string) (*mcp.GetPromptResult, error) {
		text, err := interview(ctx, req)
		return &mcp.GetPromptResult{Description: text}, err
	}))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, everyInput)
		equal(t, p.converse("tools/call", `"name":"interview"`, oblige).said(), interviewed)
		contains(t, p.converse("resources/read", `"uri":"a:b"`, oblige), interviewed)
		contains(t, p.converse("prompts/get", `"name":"p"`, oblige), interviewed)

		// All three are out before any is answered.
		if f := p.tool("interview", "{}"); version == modern {
			contains(t, f.at("result", "inputRequests"), `"name"`, `"model"`, `"roots"`)
		} else {
			contains(t, f+p.next()+p.next(), mcp.MethodElicit, mcp.MethodCreateMessage, mcp.MethodListRoots)
		}
	}, modern, handshake)
}

func TestSealedState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replica := func(key []byte) *peer {
			srv := newServer(t, server.Options{StateKey: key, Limits: server.Limits{Input: time.Hour}})
			addTool(t, srv, "interview", interview)
			addTool(t, srv, "other", interview)
			return open(t, srv, modern, everyInput)
		}
		one, two, stranger := replica(stateKey), replica(stateKey), replica(nil)
		const call = `"name":"interview","arguments":{"a":1,"b":"é"}`
		second := two.call("tools/call", call+nextRound(one.call("tools/call", call), oblige))
		last := nextRound(second, oblige)
		equal(t, strings.Contains(string(second), "Ada"), false)

		contains(t, stranger.call("tools/call", call+last).at("error"), "-32602", "altered")
		contains(t, one.call("tools/call", `"name":"other","arguments":{"a":1,"b":"é"}`+last).at("error"), "another request")
		contains(t, one.call("tools/call", `"name":"interview","arguments":{"a":2,"b":"é"}`+last).at("error"), "another request")
		contains(t, one.call("tools/call", call+strings.Replace(last, `"v1.`, `"v1.AAAA`, 1)).at("error"), "altered")

		// Arguments may be encoded anew, and an earlier answer cannot be replaced.
		forged := strings.Replace(last, `{"visit"`, `{"name":{"action":"accept","content":{"name":"Eve"}},"visit"`, 1)
		equal(t, one.call("tools/call", `"name":"interview","arguments":{"b":"\u00e9", "a":1.0}`+forged).said(), interviewed)

		time.Sleep(time.Hour + time.Second)
		contains(t, one.call("tools/call", call+last).at("error"), "expired")
	})
}

func TestOneRoundNeedsNoSharedKey(t *testing.T) {
	var peers [2]*peer
	for i := range peers {
		srv := newServer(t, server.Options{})
		addTool(t, srv, "ask", askName)
		peers[i] = open(t, srv, modern, everyInput)
	}
	equal(t, peers[1].call("tools/call", `"name":"ask"`+nextRound(peers[0].tool("ask", "{}"), oblige)).said(), "hello Ada")
}

func TestInputThatTheClientCannotGive(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "interview", interview)
	addTool(t, srv, "cope", func(ctx context.Context, req *server.Request) (string, error) {
		_, err := askName(ctx, req)
		return fmt.Sprint(errors.Is(err, errors.ErrUnsupported)), nil
	})
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, `{"roots":{},"sampling":{}}`)
		equal(t, p.tool("cope", "{}").said(), "true")
		if f := p.tool("interview", "{}"); version == modern {
			contains(t, f.at("error"), "-32021", `"requiredCapabilities":{"elicitation"`)
		} else {
			contains(t, f, `"isError":true`, "does not support form elicitation")
		}
	})
}

func TestInputForOldRevisions(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "sample", func(_ context.Context, req *server.Request) (string, error) {
		_, err := req.Sample("k", prompt(mcp.Text("listen"), mcp.Audio([]byte("wav"), "audio/wav")))
		return "", err
	})
	addTool(t, srv, "form", func(_ context.Context, req *server.Request) (string, error) {
		_, err := req.Elicit("k", &mcp.ElicitParams{Mode: mcp.ElicitForm, Message: "Pick", RequestedSchema: []byte(`{"type":"object","properties":{
			"one":{"type":"string","oneOf":[{"const":"a","title":"A"}]},"many":{"type":"array","items":{"type":"string","enum":["a"]}}}}`)})
		return "", err
	})
	messages := dial(t, srv, mcp.Protocol20241105, everyInput).tool("sample", "{}").at("params", "messages").list()
	equal(t, len(messages), 2)
	contains(t, messages[1], "audio content was left out")
	equal(t, dial(t, srv, mcp.Protocol20250618, everyInput).tool("form", "{}").at("params"),
		`{"message":"Pick","requestedSchema":{"type":"object","properties":{"one":{"enum":["a"],"enumNames":["A"],"type":"string"}}}}`)
}

func TestForm(t *testing.T) {
	type order struct {
		Size     string    `json:"size" enum:"s,m" default:"m" title:"Size"`
		Count    uint      `json:"count" jsonschema:"How many"`
		Toppings []string  `json:"toppings,omitempty" enum:"ham,egg"`
		When     time.Time `json:"when,omitzero"`
		Gift     *bool     `json:"gift"`
	}
	srv := newServer(t, server.Options{})
	addTool(t, srv, "order", func(_ context.Context, req *server.Request) (string, error) {
		o, action, err := server.Form[order](req, "order", "Your order?")
		return fmt.Sprintf("%s %s %d %v", action, o.Size, o.Count, o.Toppings), err
	})
	addTool(t, srv, "nested", func(_ context.Context, req *server.Request) (string, error) {
		_, _, err := server.Form[struct{ Inner nameForm }](req, "k", "?")
		return "", err
	})
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, everyInput)
		for answer, want := range map[string]string{
			`{"action":"accept","content":{"count":2,"toppings":["egg"]}}`: "accept m 2 [egg]",
			`{"action":"accept","content":{"count":1,"size":"s"}}`:         "accept s 1 []",
			`{"action":"accept","content":{"count":1,"size":"xl"}}`:        "does not fit the form: at /size",
			`{"action":"accept"}`:                        "count",
			`{"action":"decline","content":{"count":2}}`: "decline  0 []",
			`{"action":"cancel"}`:                        "cancel  0 []",
		} {
			contains(t, p.converse("tools/call", `"name":"order"`, func(question frame) string {
				equal(t, question.at("params", "requestedSchema"), `{"type":"object","properties":{`+
					`"size":{"type":"string","title":"Size","enum":["s","m"],"default":"m"},`+
					`"count":{"type":"integer","description":"How many","minimum":0},`+
					`"toppings":{"type":"array","items":{"type":"string","enum":["ham","egg"]}},`+
					`"when":{"type":"string","format":"date-time"},"gift":{"type":"boolean"}},"required":["count"]}`)
				return answer
			}).said(), want)
		}
		contains(t, p.tool("nested", "{}").said(), "field Inner", "cannot ask for")
	}, modern, handshake)
}

func TestEndlessQuestionsHitTheLimit(t *testing.T) {
	srv := newServer(t, server.Options{Limits: server.Limits{Rounds: 3}})
	addTool(t, srv, "nag", func(ctx context.Context, req *server.Request) (string, error) {
		req.SetState([]byte("again"))
		req.Forget("name")
		return askName(ctx, req)
	})
	eachOf(t, func(t *testing.T, version string) {
		asked := 0
		f := dial(t, srv, version, everyInput).converse("tools/call", `"name":"nag"`, func(q frame) string { asked++; return oblige(q) })
		contains(t, f.at("error"), "rounds of input (3)")
		equal(t, asked, 3)
	}, modern, handshake)
}

func TestQuestionsThatGetNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{Limits: server.Limits{Input: 10 * time.Second}})
		addTool(t, srv, "ask", askName)
		p := dial(t, srv, handshake, everyInput)
		withdrawn := func(question frame) {
			t.Helper()
			f := p.next()
			equal(t, f.at("method").text(), mcp.NotifyCancelled)
			equal(t, f.at("params", "requestId"), question.at("id"))
		}
		question := p.tool("ask", "{}")
		p.send(`{"jsonrpc":"2.0","id":` + string(question.at("id")) + `,"error":{"code":-32601,"message":"not today"}}`)
		contains(t, p.next(), `"isError":true`, "not today")

		question = p.tool("ask", "{}")
		p.send(cancellation(p.lastID))
		withdrawn(question)

		withdrawn(p.tool("ask", "{}"))
		contains(t, p.next().said(), "wait for input in milliseconds (10000)")
	})
}

func TestWait(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "wait", func(ctx context.Context, req *server.Request) (string, error) {
		raw, err := req.Wait(ctx, mcp.InputRequest{Method: mcp.MethodListRoots, Params: json.RawMessage(nil)})
		return fmt.Sprint(req.CanWait(), errors.Is(err, errors.ErrUnsupported), string(raw)), nil
	})
	equal(t, dial(t, srv, modern, everyInput).tool("wait", "{}").said(), "false true")
	equal(t, dial(t, srv, handshake, everyInput).converse("tools/call", `"name":"wait"`, oblige).said(), `true false{"roots":[{"uri":"file:///work"}]}`)
}

// The file has a round that an earlier build sealed, to last for centuries.
func TestStoredStateStillOpens(t *testing.T) {
	params, err := os.ReadFile(filepath.Join("..", "testdata", "server", "request-state-v1.json"))
	must(t, err)
	srv := newServer(t, server.Options{StateKey: stateKey})
	addTool(t, srv, "interview", interview)
	members := strings.TrimSpace(string(params))
	equal(t, open(t, srv, modern, everyInput).call("tools/call", members[1:len(members)-1]).said(), interviewed)
}
