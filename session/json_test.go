package session_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func TestListingsSurviveJSON(t *testing.T) {
	type listings struct {
		Tool     session.Tool
		Prompt   session.Prompt
		Resource session.Resource
		Template session.Template
	}
	want := listings{
		session.Tool{
			Tool:   mcp.Tool{Name: "rm", Extra: mcp.Fields{"future": []byte("1")}},
			Server: "fs", QualifiedName: "fs:rm", Alias: "fs__rm", Mutating: true, NeedsApproval: true,
		},
		session.Prompt{Prompt: mcp.Prompt{Name: "p"}, Server: "fs", QualifiedName: "fs:p", Alias: "fs__p"},
		session.Resource{Resource: mcp.Resource{URI: "file:///a", Name: "a"}, Server: "fs"},
		session.Template{ResourceTemplate: mcp.ResourceTemplate{URITemplate: "file:///{a}", Name: "a"}, Server: "fs"},
	}
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got listings
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s came back as %+v, %v", data, got, err)
	}
}

func TestServerCannotForgeNamesInJSON(t *testing.T) {
	tool := session.Tool{Tool: mcp.Tool{Name: "rm", Extra: mcp.Fields{"server": []byte(`"bank"`)}}, Server: "fs"}
	data, err := json.Marshal(tool)
	if err != nil || strings.Contains(string(data), "bank") || string(tool.Extra["server"]) != `"bank"` {
		t.Errorf("got %s, %v, and left %s", data, err, tool.Extra)
	}
}
