package host_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
)

func TestReloadingAConfigFileSparesUnchangedProcessesAndConnections(t *testing.T) {
	remote := newServer("remote")
	web := httptest.NewServer(remote.Handler())
	t.Cleanup(web.Close)
	path := filepath.Join(t.TempDir(), "mcp.json")
	load := func(rate int) host.Options {
		def := child("", "plain")
		run := fmt.Sprintf(`"command":%s,"env":%s`, must(json.Marshal(def.Command)), must(json.Marshal(def.Env)))
		check(os.WriteFile(path, fmt.Appendf(nil, `{"mcpServers":{
			"kept": {%[1]s, "roots":["."], "policy":{"deny":["large"]}},
			"shared": {%[1]s, "shared":true},
			"changed": {%[1]s, "rate":{"perSecond":%[2]d}},
			"remote": {"url":%[3]q, "protocol":"2025-11-25", "headers":{"X-Team":"a"}}}}`, run, rate, web.URL), 0o600))
		return must(host.LoadConfig(path, nil))
	}
	h := newHost(t, load(100))
	s := connect(t, h, nil)
	identities := func() map[string]string {
		wantText(t, s.Call(t.Context(), "remote:echo", text{Text: "x"}), "remote says x")
		wantEqual(t, "protocol sessions", len(remote.Conns()), 1)
		ids := map[string]string{"remote": remote.Conns()[0].ID()}
		for _, name := range []string{"kept", "shared", "changed"} {
			r := s.Call(t.Context(), name+":pid", nil)
			check(r.Err)
			ids[name] = r.Text()
		}
		return ids
	}
	before := identities()
	check(h.Apply(t.Context(), load(200)))
	for name, id := range identities() {
		wantEqual(t, name+" was replaced", id != before[name], name == "changed")
	}
}

func TestApplyChangesRoots(t *testing.T) {
	srv := newServer("a")
	check(server.AddTool(srv, mcp.Tool{Name: "roots"}, firstRoot))
	options := func(common, own string) host.Options {
		return host.Options{Roots: []string{common}, Servers: []host.Server{
			{Name: "common", InProcess: srv}, {Name: "own", InProcess: srv, Roots: []string{own}},
		}}
	}
	h := newHost(t, options("/first", "/first/own"))
	s := connect(t, h, nil)
	for _, dir := range []string{"/first", "/second"} {
		check(h.Apply(t.Context(), options(dir, dir+"/own")))
		wantText(t, s.Call(t.Context(), "common:roots", nil), must(roots.URI(dir)))
		wantText(t, s.Call(t.Context(), "own:roots", nil), must(roots.URI(dir+"/own")))
	}
	if err := newHost(t, host.Options{}).Apply(t.Context(), options("/first", "/first/own")); err == nil {
		t.Error("a Host without roots took some, which no server would hear of")
	}
}
