package upstream

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
)

var legalAlias = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Saved conversations and prompt caches hold aliases, so they must never change.
func TestAliasesAreFixed(t *testing.T) {
	for _, c := range [][3]string{
		{"fs", "read", "fs__read"},
		{"a", "b__c", "a__b__c"},
		{"a__b", "c", "a_b__c_xd2a8a7b79c"},
		{"my files", "read.text", "my_files__read_text_xc98adcdd11"},
		{"天气", "查询", "server_____x39f7c23455"},
		{"s", strings.Repeat("t", 62), "s__" + strings.Repeat("t", 49) + "_xd1ccd75fe7"},
	} {
		if got := alias(c[0], c[1], 0); got != c[2] {
			t.Errorf("alias(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestAliasCannotBeSpelledByAnotherServer(t *testing.T) {
	victim := alias("a b", "pay", 0)
	if got := alias("a_b", strings.TrimPrefix(victim, "a_b__"), 0); got == victim {
		t.Fatalf("two servers have the alias %q", got)
	}
}

func FuzzAlias(f *testing.F) {
	f.Add("a__b", "c", "a", "b__c")
	f.Add("a_", "b", "a", "_b")
	f.Add("a b", "x.y", "a_b", "x_y")
	f.Add("_", "", "server", "\xff")
	f.Add(strings.Repeat("s", 70), "t", strings.Repeat("s", 71), "t")
	f.Fuzz(func(t *testing.T, server1, tool1, server2, tool2 string) {
		if strings.Contains(server1+server2, ":") || server1 == server2 && tool1 == tool2 {
			t.Skip()
		}
		tools := map[string][]mcp.Tool{server1: {{Name: tool1}}}
		tools[server2] = append(tools[server2], mcp.Tool{Name: tool2})
		for _, c := range [][2]string{{server1, tool1}, {server2, tool2}} {
			name := Alias(c[0], c[1])
			if prefix, _ := AliasPrefix(name); !legalAlias.MatchString(name) || !slices.Contains(AliasPrefixes(c[0]), prefix) {
				t.Fatalf("the alias %q is illegal, or does not lead to %q", name, c[0])
			}
			for server, list := range tools {
				tool := newToolset(server, slices.Clone(list), nil).Find(name)
				if (tool != nil) != (server == c[0]) || tool != nil && tool.Name != c[1] {
					t.Fatalf("%q leads to %+v on %q, and was made for %q", name, tool, server, c)
				}
			}
		}
	})
}
