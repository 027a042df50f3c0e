package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

type addIn struct {
	A int64 `json:"a"`
	B int8  `json:"b,omitempty"`
}

type addOut struct {
	Sum int64 `json:"sum"`
}

func add(_ context.Context, _ *server.Request, in addIn) (addOut, error) {
	return addOut{in.A + int64(in.B)}, nil
}

func returning[Out any](out Out, err error) func(context.Context, *server.Request, struct{}) (Out, error) {
	return func(context.Context, *server.Request, struct{}) (Out, error) { return out, err }
}

func TestTypedTool(t *testing.T) {
	srv := newServer(t, server.Options{})
	must(t, server.AddTool(srv, mcp.Tool{Name: "add"}, add))
	eachOf(t, func(t *testing.T, version string) {
		p, structured := dial(t, srv, version, "{}"), revision.Find(version).StructuredOutput
		listed := p.call("tools/list", "").at("result", "tools").list()[0]
		equal(t, listed.at("inputSchema", "required"), `["a"]`)
		equal(t, listed.at("outputSchema") != "", structured)

		f := p.tool("add", `{"a":9007199254740992,"b":1}`)
		equal(t, f.said(), `{"sum":9007199254740993}`)
		equal(t, f.at("result", "structuredContent") == `{"sum":9007199254740993}`, structured)
		equal(t, p.tool("add", `{"a":2.0,"b":1e1}`).said(), `{"sum":12}`)
		equal(t, p.tool("nothing", `{}`).code(), "-32602")
	})
}

type guarded struct {
	sync.Mutex
	mcp.Role
	Zone *time.Location
	N    int8
}

type numbers struct {
	N    json.Number
	More map[string]json.Number
}

func TestTypesCodeAsInEncodingJSON(t *testing.T) {
	srv := newServer(t, server.Options{})
	must(t, server.AddTool(srv, mcp.Tool{Name: "guarded"}, func(_ context.Context, _ *server.Request, in *guarded) (*guarded, error) { return in, nil }))
	must(t, server.AddTool(srv, mcp.Tool{Name: "numbers"}, func(_ context.Context, _ *server.Request, in numbers) (numbers, error) { return in, nil }))
	must(t, server.AddTool(srv, mcp.Tool{Name: "tree"}, returning(map[string]any{"id": json.Number("9007199254740993")}, nil)))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		for tool, args := range map[string]string{
			"guarded": `{"Role":"user","Zone":{},"N":1}`,
			"numbers": `{"N":9007199254740993,"More":{"a":1.50}}`,
		} {
			equal(t, p.tool(tool, args).said(), args)
		}
		equal(t, p.tool("tree", `{}`).said(), `{"id":9007199254740993}`)
	})
}

func TestBadArgumentsAreAToolError(t *testing.T) {
	srv := newServer(t, server.Options{})
	must(t, server.AddTool(srv, mcp.Tool{Name: "add"}, add))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		for args, want := range map[string][2]string{
			`{"a":"one"}`:                {"/a", "type"},
			`{}`:                         {"", "required"},
			`{"a":1,"b":300}`:            {"/b", "maximum"},
			`{"a":99999999999999999999}`: {"/a", "type"},
		} {
			f := p.tool("add", args)
			equal(t, f.at("result", "isError"), "true")
			contains(t, f.said(), want[0], want[1])
			violation := f.at("result", "_meta", mcp.MetaViolations).list()[0]
			contains(t, violation.at("path").text(), want[0])
			equal(t, violation.at("keyword").text(), want[1])
		}
	})
}

func TestResultsAndErrors(t *testing.T) {
	type word string
	var nilError *mcp.Error
	srv := newServer(t, server.Options{Limits: server.Limits{MessageBytes: 4000}})
	strict := mcp.Tool{Name: "strict", OutputSchema: []byte(`{"type":"object","required":["total"]}`)}
	var relayed mcp.CallToolResult
	must(t, json.Unmarshal([]byte(`{"content":[],"isError":false,"odd":1,"_meta":{"k":2,"`+mcp.MetaServerInfo+`":{"name":"far"}}}`), &relayed))
	must(t, errors.Join(
		server.AddTool(srv, mcp.Tool{Name: "word"}, returning(word("hi"), nil)),
		server.AddTool(srv, mcp.Tool{Name: "any"}, returning[any]("hi", nil)),
		server.AddTool(srv, mcp.Tool{Name: "none"}, returning[*mcp.CallToolResult](nil, nil)),
		server.AddTool(srv, mcp.Tool{Name: "relayed"}, returning(&relayed, nil)),
		server.AddTool(srv, mcp.Tool{Name: "fails"}, returning("", errors.New("no luck"))),
		server.AddTool(srv, mcp.Tool{Name: "coded"}, returning("", fmt.Errorf("wrapped: %w", mcp.Errorf(42, "mine")))),
		server.AddTool(srv, mcp.Tool{Name: "codeless"}, returning("", &mcp.Error{Message: "mine"})),
		server.AddTool(srv, mcp.Tool{Name: "nilError"}, returning("", nilError)),
		server.AddTool(srv, mcp.Tool{Name: "huge"}, returning(strings.Repeat("x", 4000), nil)),
		server.AddTool(srv, mcp.Tool{Name: "garbled"}, returning(&mcp.CallToolResult{StructuredContent: []byte("{")}, nil)),
		server.AddTool(srv, strict, returning(addOut{}, nil)),
	))
	addTool(t, srv, "panics", func(context.Context, *server.Request) (string, error) { panic("a secret") })
	addTool(t, srv, "exits", func(context.Context, *server.Request) (string, error) { runtime.Goexit(); return "", nil })
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		for _, name := range []string{"panics", "exits", "nilError"} {
			equal(t, p.tool(name, "{}").at("error"), `{"code":-32603,"message":"the handler panicked"}`)
		}
		equal(t, p.tool("word", "{}").said(), "hi")
		equal(t, p.tool("any", "{}").said(), "hi")
		equal(t, p.tool("none", "{}").at("result", "content"), "[]")
		f := p.tool("relayed", "{}")
		contains(t, f, `"odd":1`, `"k":2`)
		equal(t, strings.Contains(string(f), "far"), false)
		contains(t, p.tool("fails", "{}"), `"no luck"`, `"isError":true`)
		equal(t, p.tool("coded", "{}").at("error"), `{"code":42,"message":"mine"}`)
		equal(t, p.tool("codeless", "{}").code(), "-32603")
		contains(t, p.tool("huge", "{}").at("error"), "message size", "4000")
		contains(t, p.tool("garbled", "{}"), "output is invalid", `"isError":true`)
		contains(t, p.tool("strict", "{}"), "output is invalid", "total", `"isError":true`)
	}, modern, handshake)
}

func TestOldRevisionsGetWhatTheyCanCarry(t *testing.T) {
	srv := newServer(t, server.Options{Title: "A title", Icons: []mcp.Icon{{Src: "data:,"}}})
	blocks := []mcp.Content{mcp.Audio([]byte("wav"), "audio/wav"), {Type: mcp.ContentResourceLink, URI: "file:///a", Name: "a"}}
	tool := mcp.Tool{
		Name: "a", Title: "A", Icons: []mcp.Icon{{Src: "data:,"}}, Annotations: &mcp.ToolAnnotations{Title: "A"},
		InputSchema: []byte(`{"properties":{"free":true,"never":false}}`),
	}
	must(t, errors.Join(
		server.AddTool(srv, tool, returning(blocks, nil)),
		server.AddTool(srv, mcp.Tool{Name: "list"}, returning([]int{1, 2}, nil)),
		server.AddTool(srv, mcp.Tool{Name: "mute"}, returning(&mcp.CallToolResult{StructuredContent: []byte(`{"n":1}`)}, nil)),
		srv.AddPrompt(mcp.Prompt{Name: "p", Title: "P"}, func(context.Context, *server.Request, map[string]string) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: blocks[0]}, {Content: blocks[1]}}}, nil
		}),
	))
	eachOf(t, func(t *testing.T, version string) {
		p, rev := dial(t, srv, version, "{}"), revision.Find(version)
		tools := p.call("tools/list", "").at("result", "tools").list()
		equal(t, tools[0].at("title") != "", rev.Titles)
		equal(t, tools[0].at("icons") != "", rev.Icons)
		equal(t, tools[0].at("annotations") != "", rev.Hints)
		equal(t, tools[0].at("inputSchema", "properties", "never") == "false", rev.AnyProperty)
		equal(t, tools[1].at("outputSchema") != "", rev.AnyStructured)

		for _, f := range []frame{p.tool("a", "{}"), p.call("prompts/get", `"name":"p"`)} {
			contains(t, f, "d2F2", "audio/wav", "file:///a")
			equal(t, strings.Contains(string(f), `"type":"audio"`), rev.Audio)
			equal(t, strings.Contains(string(f), `"type":"resource_link"`), rev.ResourceLinks)
		}
		f := p.tool("list", "{}")
		equal(t, f.said(), "[1,2]")
		equal(t, f.at("result", "structuredContent") != "", rev.AnyStructured)
		equal(t, p.tool("mute", "{}").said() == `{"n":1}`, !rev.StructuredOutput)
	})
	equal(t, blocks[0].Type, mcp.ContentAudio)
}

func TestRegistrationRefusesMistakes(t *testing.T) {
	srv := newServer(t, server.Options{})
	for want, tool := range map[string]mcp.Tool{
		"a name has":    {Name: "two words"},
		`must be "obj`:  {Name: "a", InputSchema: []byte(`{"type":"string"}`)},
		"input schema":  {Name: "a", InputSchema: []byte(`{"minimum":"x"}`)},
		"output schema": {Name: "a", OutputSchema: []byte(`{"$ref":"https://example.invalid/s"}`)},
		"x-mcp-header":  {Name: "a", InputSchema: []byte(`{"properties":{"n":{"type":"number","x-mcp-header":"N"}}}`)},
		"task support":  {Name: "a", Execution: &mcp.ToolExecution{TaskSupport: "often"}},
	} {
		contains(t, fmt.Sprint(server.AddTool(srv, tool, returning("", nil))), want)
	}
	contains(t, fmt.Sprint(server.AddTool(srv, mcp.Tool{Name: "a"}, func(context.Context, *server.Request, int) (string, error) { return "", nil })), "object")
	contains(t, fmt.Sprint(server.AddTool[addIn, addOut](srv, mcp.Tool{Name: "a"}, nil)), "handler is nil")
	contains(t, fmt.Sprint(srv.AddResource(mcp.Resource{URI: "/no/scheme"}, readText)), "scheme")
	contains(t, fmt.Sprint(srv.AddTemplate(mcp.ResourceTemplate{URITemplate: "a://{"}, readText)), "resource template")
	equal(t, dial(t, srv, modern, "{}").call("tools/list", "").at("result", "tools"), "[]")

	bad := server.Options{Protocols: []string{"1999"}, StateKey: []byte("short"), HTTP: server.HTTPOptions{Auth: &server.Auth{}}}
	contains(t, fmt.Sprint(bad.Validate()), "1999", "StateKey", "Verify")
	contains(t, fmt.Sprint(server.New(bad).Serve(t.Context(), strings.NewReader(""), nil)), "1999")
}

func TestRawToolWithoutValidation(t *testing.T) {
	srv := newServer(t, server.Options{})
	tool := mcp.Tool{Name: "raw", InputSchema: []byte(`{"type":"object","required":["x"],"properties":{"x":{"$ref":"other.json"}}}`)}
	must(t, srv.AddRawTool(tool, func(_ context.Context, req *server.Request, args json.RawMessage) (*mcp.CallToolResult, error) {
		meta, err := json.Marshal(req.Meta())
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(fmt.Sprint(req.Name(), " ", req.Protocol(), " ", string(args), string(meta)))}}, err
	}, &server.ToolOptions{SkipValidation: true}))
	eachOf(t, func(t *testing.T, version string) {
		p := dial(t, srv, version, "{}")
		p.send(p.request("tools/call", `"name":"raw","arguments":{"z":1.50, "a":2}`, `"progressToken":1,"traceparent":"t"`))
		equal(t, p.next().said(), "raw "+version+` {"z":1.50, "a":2}{"traceparent":"t"}`)
		contains(t, p.call("tools/call", `"name":"raw"`).said(), " {}")
	})
}

func TestPagination(t *testing.T) {
	srv := newServer(t, server.Options{Limits: server.Limits{PageSize: 2}})
	for _, name := range []string{"e", "a", "d", "b", "c"} {
		addTool(t, srv, name, sayOK)
	}
	p := open(t, srv, modern, "{}")
	var names string
	for cursor := ""; ; {
		page := p.call("tools/list", cursor).at("result")
		for _, tool := range page.at("tools").list() {
			names += tool.at("name").text()
		}
		if names += "|"; page.at("nextCursor") == "" {
			break
		}
		srv.RemoveTool("a") // a cursor outlives changes
		cursor = `"cursor":` + string(page.at("nextCursor"))
	}
	equal(t, names, "ab|cd|e|")
	equal(t, p.call("tools/list", `"cursor":"made up"`).code(), "-32602")

	srv = newServer(t, server.Options{})
	for i := range 1000 {
		must(t, srv.AddRawTool(mcp.Tool{Name: fmt.Sprint("t", i)}, rawOK, &server.ToolOptions{SkipValidation: true}))
	}
	equal(t, len(open(t, srv, modern, "{}").call("tools/list", "").at("result", "tools").list()), 1000)
}

func rawOK(context.Context, *server.Request, json.RawMessage) (*mcp.CallToolResult, error) {
	return nil, nil
}

func TestArgumentsTakeTheDefaultsOfTheirSchema(t *testing.T) {
	type key struct {
		Ascending bool `json:"ascending"`
	}
	srv := newServer(t, server.Options{})
	must(t, server.AddTool(srv, mcp.Tool{Name: "find", InputSchema: []byte(`{"type":"object","properties":{
		"limit": {"type":"integer", "default": 10}, "default": {"type":"string"},
		"sort": {"default": [ {} ], "items": {"properties": {"ascending": {"default": true}}}}}}`)},
		func(_ context.Context, _ *server.Request, in struct {
			Limit int   `json:"limit"`
			Sort  []key `json:"sort"`
		}) (string, error) {
			return fmt.Sprint(in), nil
		}))
	p := dial(t, srv, modern, "{}")
	equal(t, p.tool("find", `{}`).said(), "{10 [{true}]}")
	equal(t, p.tool("find", `{"limit":0,"sort":[{"ascending":false},{}]}`).said(), "{0 [{false} {true}]}")
}
