package session

import (
	"strings"
	"testing"
)

// FuzzResourceRule checks that no spelling of a path leads out of an allowed folder,
// or into a denied one.
func FuzzResourceRule(f *testing.F) {
	for _, seed := range []string{"pub/a", "pub/../etc/x", "pub/%2e%2E/etc/x", `pub\..\etc/x`, "%65tc//x%", "./etc/x"} {
		f.Add(seed)
	}
	allow, deny := &Policy{AllowResources: []string{"file:///pub/*"}}, &Policy{DenyResources: []string{"file:///etc/*"}}
	f.Fuzz(func(t *testing.T, path string) {
		uri := "file:///" + path
		resolved := resolveURI(uri)
		if strings.Contains(resolved+"/", "/../") {
			t.Errorf("%q resolves to %q", uri, resolved)
		}
		if allow.resourceRule("s", uri) == "" && !strings.HasPrefix(resolved, "file:///pub/") ||
			deny.resourceRule("s", uri) == "" && strings.HasPrefix(resolved, "file:///etc/") {
			t.Errorf("%q, which is %q, is permitted", uri, resolved)
		}
	})
}
