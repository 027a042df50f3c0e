package repo

import (
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	const own = "github.com/patchbay/patchbay/"
	for packages, forbidden := range map[string][]string{
		"./host ./agent": {
			"golang.org/x/term", "charm", "cobra", "opentelemetry", "redis", "modelcontextprotocol", "mark3labs", "go-openai",
			"goja", "pgx", "sqlite", "temporal", "anthropic-sdk", "genai",
		},
		"./internal/...":         {own + "host", own + "agent", own + "gateway"},
		"./agent ./sampling":     {own + "llm/"},
		"./session":              {own + "host", own + "agent"},
		"./client":               {own + "session", own + "server"},
		"./internal/mcpcore/...": {own + "client", own + "server", own + "llm"},
		"./mcp":                  {own + "internal"},
		"./...":                  {"modelcontextprotocol", "mark3labs", "opentelemetry", "redis"},
	} {
		for dep := range strings.FieldsSeq(goCommand(t, append([]string{"list", "-deps"}, strings.Fields(packages)...)...)) {
			for _, part := range forbidden {
				if strings.Contains(dep, part) {
					t.Errorf("%s links %s", packages, dep)
				}
			}
		}
	}
}

func TestDirectImports(t *testing.T) {
	for packages, forbidden := range map[string][]string{
		"./internal/...": {"patchbay/host", "patchbay/agent"},
		"./session/...":  {"mcpcore/clientcore"},
	} {
		for line := range strings.Lines(goCommand(t, "list", "-f", "{{.ImportPath}}: {{.Imports}} {{.TestImports}} {{.XTestImports}}", packages)) {
			name, imports, _ := strings.Cut(line, ":")
			for _, part := range forbidden {
				if strings.Contains(imports, part) {
					t.Errorf("%s or its tests import %s", name, part)
				}
			}
		}
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for line := range strings.Lines(goCommand(t, "list", "-f", "{{.ImportPath}}: {{.Imports}}", "./examples/...")) {
		if strings.Contains(line, "patchbay/internal/") {
			t.Error(line)
		}
	}
}
