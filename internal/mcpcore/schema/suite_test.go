package schema

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestJSONSchemaSuite(t *testing.T) {
	for draft, dialect := range map[string]string{"draft2020-12": "", "draft7": `"http://json-schema.org/draft-07/schema#"`} {
		files, _ := filepath.Glob(filepath.Join(testenv.Data(t, "json-schema-suite", draft), "*.json"))
		agreed, onRawBytes, remote := 0, 0, 0
		for _, file := range files {
			var groups []struct {
				Description string
				Schema      json.RawMessage
				Tests       []struct {
					Description string
					Data        json.RawMessage
					Valid       bool
				}
			}
			readJSON(t, file, &groups)
			for _, g := range groups {
				name := draft + "/" + filepath.Base(file) + ": " + g.Description
				var members map[string]json.RawMessage
				if json.Unmarshal(g.Schema, &members) == nil && dialect != "" && members["$schema"] == nil {
					members["$schema"] = json.RawMessage(dialect)
					g.Schema, _ = json.Marshal(members)
				}
				s, err := Compile(g.Schema)
				if err != nil {
					if !strings.Contains(err.Error(), `"http://localhost:1234/`) || !strings.Contains(err.Error(), "not loaded") {
						t.Errorf("%s: %v", name, err)
					}
					remote += len(g.Tests)
					continue
				}
				for _, c := range g.Tests {
					full, quick := s.validateFully(c.Data), s.rule.check(c.Data)
					if (full == nil) != c.Valid || quick == verdictOf(!c.Valid) {
						t.Errorf("%s: %s: valid is %v, but the validator says %v and the raw check %d", name, c.Description, c.Valid, full, quick)
						continue
					}
					agreed++
					if quick != unsure {
						onRawBytes++
					}
				}
			}
		}
		t.Logf("%s: %d cases agree, %d decided on raw bytes; %d refused as remote", draft, agreed, onRawBytes, remote)
		if agreed < 800 {
			t.Errorf("%s: only %d cases ran", draft, agreed)
		}
	}
}

func TestRealToolSchemasAreSimple(t *testing.T) {
	var catalog map[string]struct {
		Tools []struct {
			Name        string
			InputSchema json.RawMessage
		}
	}
	readJSON(t, testenv.Data(t, "livemcpbench", "catalog.json"), &catalog)
	tools, simple := 0, 0
	for _, server := range catalog {
	next:
		for _, tool := range server.Tools {
			tools++
			s, err := Compile(tool.InputSchema)
			if err != nil {
				t.Logf("%s: %v", tool.Name, err)
				continue
			}
			root, _, _ := s.source.compile()
			made := rules{}
			made.of(root)
			for _, r := range made {
				if r.opaque {
					continue next
				}
			}
			simple++
		}
	}
	t.Logf("%d of %d schemas can be checked on raw bytes", simple, tools)
	if tools == 0 || simple*100 < tools*97 {
		t.Error("want 97% or more")
	}
}
