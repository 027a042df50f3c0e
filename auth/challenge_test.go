package auth

import (
	"maps"
	"strings"
	"testing"
)

func TestBearerParams(t *testing.T) {
	for header, want := range map[string]map[string]string{
		`Bearer`:                         {},
		`bEaReR Scope = "a b" , error=x`: {"scope": "a b", "error": "x"},
		`Bearer realm="a \"b\", scope=c", scope=d`:              {"realm": `a "b", scope=c`, "scope": "d"},
		`Basic scope="no", Bearer scope="yes", DPoP error="no"`: {"scope": "yes"},
		`Negotiate YWJj==, Bearer scope=a`:                      {"scope": "a"},
		`Negotiate YWI=, Bearer scope=a`:                        {"scope": "a"},
		`Bearer resource_metadata=https://a.example/b?c=d x=y`:  {"resource_metadata": "https://a.example/b?c=d", "x": "y"},
		`Bearer scope="cut\`:                                    {"scope": `cut\`},
		`Basic realm="Bearer"`:                                  nil,
	} {
		if got, found := schemeParams(header, "bearer"); !maps.Equal(got, want) || found != (want != nil) {
			t.Errorf("%s: got %q, %v", header, got, found)
		}
	}
}

func FuzzBearerParams(f *testing.F) {
	f.Add(`Basic realm="x", Bearer error=a, scope="b \" c"`)
	f.Fuzz(func(t *testing.T, s string) {
		if params, found := schemeParams(s, "bearer"); !found && len(params) > 0 {
			t.Errorf("parameters without a challenge: %q", params)
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s)
		if params, _ := schemeParams(`Bearer realm="`+quoted+`", scope=a`, "bearer"); !maps.Equal(params, map[string]string{"realm": s, "scope": "a"}) {
			t.Errorf("got %q", params)
		}
	})
}
