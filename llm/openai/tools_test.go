package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/internal/toolschema/schematest"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
	"github.com/patchbay/patchbay/mcp"
)

// sentTools returns the schemas in a request to Chat Completions, by name.
func sentTools(r received) map[string][]byte {
	tools := map[string][]byte{}
	for tool := range codec.Elements(codec.Get(r.body, "tools")) {
		tools[wire.Text(tool, "function", "name")] = codec.Get(tool, "function", "parameters")
	}
	return tools
}

func catalog(t testing.TB) []llm.Tool {
	data, err := os.ReadFile(testenv.Data(t, "livemcpbench", "catalog.json"))
	if err != nil {
		t.Fatal(err)
	}
	var servers map[string]struct{ Tools []llm.Tool }
	if err := json.Unmarshal(data, &servers); err != nil {
		t.Fatal(err)
	}
	var tools []llm.Tool
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		for _, tool := range servers[server].Tools {
			tool.Name = server + "__" + tool.Name
			tools = append(tools, tool)
		}
	}
	if len(tools) != 527 {
		t.Fatalf("the catalogue has %d tools", len(tools))
	}
	return tools
}

// checkPresets sends the tools to each preset, and checks what arrives.
func checkPresets(t *testing.T, tools []llm.Tool) {
	meta := jsonschema.NewCompiler().MustCompile("https://json-schema.org/draft/2020-12/schema") // built in
	for _, tt := range []struct {
		opts  Options
		rules string
	}{
		{Options{Preset: OpenAI}, "openai"}, {Options{Preset: Azure}, "openai"}, {Options{Preset: Anthropic}, "anthropic"},
		{Options{Preset: Gemini}, "gemini"}, {Options{Preset: OpenRouter}, "portable"}, {Options{Preset: Ollama}, "portable"},
		{Options{}, "portable"}, {Options{Preset: OpenRouter, Model: "google/gemini-x"}, "gemini"},
	} {
		t.Run(string(tt.opts.Preset)+tt.opts.Model, func(t *testing.T) {
			e := serve(t, hello)
			p := e.provider(t, tt.opts)
			legal := regexp.MustCompile(`^[\w-]{1,64}$`)
			if tt.rules == "gemini" {
				legal = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)
			}
			for batch := range slices.Chunk(tools, 128) {
				resp := generate(t, p, &llm.Request{Messages: ask().Messages, Tools: batch})
				sent := sentTools(e.last())
				if len(resp.Omitted) > 0 || len(sent) != len(batch) {
					t.Fatalf("sent %d of %d tools; left out %v", len(sent), len(batch), resp.Omitted)
				}
				for _, tool := range batch {
					name := p.service.Tools.Name(tool.Name)
					schema := sent[name]
					decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
					if err := errors.Join(err, meta.Validate(decoded), schematest.Check(schema, tt.rules)); err != nil || !legal.MatchString(name) {
						t.Errorf("%s: %v\n%s", name, err, schema)
					}
					for property := range codec.Members(codec.Get(tool.InputSchema, "properties")) {
						if codec.Get(schema, "properties", string(property)) == nil {
							t.Errorf("%s lost %s", name, property)
						}
					}
				}
			}
		})
	}
}

func TestRealToolsMeetEachPresetsRules(t *testing.T) { checkPresets(t, catalog(t)) }

func TestAwkwardToolsMeetEachPresetsRules(t *testing.T) {
	var tools []llm.Tool
	for i, schema := range []string{
		`{"type":"object"}`,
		`{"properties":{"list":{"type":"array"},"level":{"enum":[1,2,"max",null]}},"additionalProperties":false,"required":["undeclared"]}`,
		`{"properties":{"tree":{"$ref":"#/$defs/t"}},"$defs":{"t":{"type":"array","items":{"$ref":"#/$defs/t"}}}}`,
		`{"anyOf":[{"required":["a"]},{"oneOf":[{"$ref":"#/$defs/b"}]}],"allOf":[{"properties":{"a":{}}}],"$defs":{"b":{"properties":{"b":{}}}}}`,
	} {
		tools = append(tools, llm.Tool{Name: fmt.Sprint(i, ".tool"), InputSchema: json.RawMessage(schema)})
	}
	checkPresets(t, tools)
}

func TestOnlyWhatCannotBeSentIsLeftOut(t *testing.T) {
	e := serve(t, hello)
	resp := generate(t, e.provider(t, Options{}), &llm.Request{Tools: []llm.Tool{
		{Name: "good"}, {Name: "bad", InputSchema: json.RawMessage(`{"type":"string"}`)}, {Name: "good"},
	}})
	if sent := sentTools(e.last()); len(sent) != 1 || sent["good"] == nil || len(resp.Omitted) != 2 || resp.Omitted[0].Name != "bad" {
		t.Errorf("sent %s; left out %v", sent, resp.Omitted)
	}
}

func TestManyToolsInAChangingOrder(t *testing.T) {
	e, req := serve(t, hello), ask()
	for i := range 130 {
		req.Tools = append(req.Tools, llm.Tool{Name: fmt.Sprintf("t%03d", i)})
	}
	req.ToolChoice.Name = "t129"
	p := e.provider(t, Options{Preset: OpenAI})
	generate(t, p, req)
	slices.Reverse(req.Tools)
	resp := generate(t, p, req)
	if !bytes.Equal(e.all()[0].body, e.last().body) {
		t.Error("the order of the tools changed the request")
	}
	sent := sentTools(e.last())
	if len(sent) != 128 || sent["t129"] == nil || len(resp.Omitted) != 2 || !errors.As(resp.Omitted[0].Err, new(*mcp.LimitError)) {
		t.Errorf("sent %d; left out %v", len(sent), resp.Omitted)
	}
}

func TestAStandInNameIsMappedBack(t *testing.T) {
	e := serve(t, ok(events(fragment(`"id":"1"`, wire.ToolRules{}.Name("a.b"), "{}"), done)))
	resp := generate(t, e.provider(t, Options{}), &llm.Request{Tools: []llm.Tool{{Name: "a.b"}, {Name: "a_b"}, {Name: "a b"}}})
	if name := resp.Message.ToolCalls()[0].Name; name != "a.b" || len(sentTools(e.last())) != 3 {
		t.Errorf("got %q, after %s", name, e.last().body)
	}
}
