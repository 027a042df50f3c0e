package host_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

const codexConfig = `# Codex
model = "any"
when = 2026-01-02
[projects."/some/where"]
trust_level = "trusted"
[tools]
web_search = false
[[skills.config]]
path = "a"
[skills.config.more]

[mcp_servers.z]
command = 'C:\bin\run'
args = ["é", 3.10, 0x10, """
two
lines"""]
env_vars = ["EMPTY", "UNSET", {name = "KEY"}]
startup_timeout_sec = 1.5
tool_timeout_sec = 1_200
enabled_tools = ["a", "b"]
tools.a.approval_mode = "prompt"

[mcp_servers."my web"]
url = "https://a.example"
bearer_token_env_var = "PATCHBAY_INPUT_API_KEY"
http_headers = {X-Plain = "p"}
env_http_headers = {X-Key = "KEY", X-None = "UNSET"}

[mcp_servers]
off = {enabled = false}
login = {url = "https://b.example", scopes = ["s"], oauth_resource = "api://b", oauth.client_id = "id"}

[mcp_servers.z.env]
EMPTY = "full"
`

func TestConfigOfCodex(t *testing.T) {
	for name, text := range map[string]string{
		".codex/config.toml": codexConfig,
		"renamed.txt":        "\ufeff" + strings.ReplaceAll(codexConfig, "\n", "\r\n"),
	} {
		wantConfigServers(t, mustLoadConfig(t, writeConfig(t, t.TempDir(), name, text), configEnv()),
			host.Server{
				Name: "z", Command: `C:\bin\run`, Args: []string{"é", "3.10", "16", "two\nlines"}, Env: map[string]string{"EMPTY": "full", "KEY": "k$1${KEY}"},
				Limits: client.Limits{Start: 1500 * time.Millisecond, Call: 20 * time.Minute, Idle: 20 * time.Minute},
				Policy: session.Policy{Allow: []string{"*:a", "*:b"}, Approve: []string{"*:a"}},
			},
			host.Server{Name: "my web", URL: "https://a.example", Auth: host.Auth{Token: "typed"}, Header: http.Header{"X-Plain": {"p"}, "X-Key": {"k$1${KEY}"}}},
			host.Server{Name: "off", Disabled: true},
			host.Server{Name: "login", URL: "https://b.example", Auth: host.Auth{ClientID: "id", Scopes: []string{"s"}, ResourceIndicator: "api://b"}})
	}
}

func TestConfigOfOpencode(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, "secrets/key", "from file\r\n")
	const servers = `"local":{"type":"local","command":["run","{env:KEY}","$KEY"],"environment":{"K":"<{file:secrets/key}>"},"enabled":true,"timeout":5000},
		"far":{"type":"remote","url":"https://a.example","oauth":{"clientId":"id","scope":"a b"}},"off":{"enabled":false}`
	for name, text := range map[string]string{
		"copy.json":      `{"mcp":{` + servers + `}}`,
		"opencode.jsonc": `{"mcp":{"timeout":{"startup":1},"servers":{` + servers + `}}}`,
	} {
		wantConfigServers(t, mustLoadConfig(t, writeConfig(t, dir, name, text), configEnv()),
			host.Server{Name: "local", Command: "run", Args: []string{"k$1${KEY}", "$KEY"}, Env: map[string]string{"K": "<from file>"}},
			host.Server{Name: "far", URL: "https://a.example", Auth: host.Auth{ClientID: "id", Scopes: []string{"a", "b"}}},
			host.Server{Name: "off", Disabled: true})
	}
}

func TestConfigOfGemini(t *testing.T) {
	dir := t.TempDir()
	got := mustLoadConfig(t, writeConfig(t, dir, ".gemini/settings.json", `{"mcpServers":{
		"a":{"command":"run","cwd":"sub","args":["$KEY/${KEY}","pa$sword","$1"]},"b":{"command":"run","env":{"K":"$UNSET"}}}}`), configEnv())
	if err := got.Servers[1].Err; err == nil || !strings.Contains(err.Error(), "UNSET is not set") {
		t.Errorf("got %v", err)
	}
	got.Servers = got.Servers[:1]
	wantConfigServers(t, got, host.Server{Name: "a", Command: "run", Dir: filepath.Join(dir, "sub"), Args: []string{"k$1${KEY}/k$1${KEY}", "pa$sword", "$1"}})
}

func TestConfigOfZed(t *testing.T) {
	wantConfigServers(t, mustLoadConfig(t, writeConfig(t, t.TempDir(), "settings.json", `{"audio":{"experimental.rodio_audio":true},"context_servers":{
		"old":{"command":{"path":"run","args":["x"],"env":{"K":"v"}},"settings":{}},
		"far":{"url":"https://a.example","oauth":{"client_id":"id","client_secret":"s"}},
		"ours":{"url":"https://a.example","auth":{"assumePkce":true,"resource":false}}}}`), nil),
		host.Server{Name: "old", Command: "run", Args: []string{"x"}, Env: map[string]string{"K": "v"}},
		host.Server{Name: "far", URL: "https://a.example", Auth: host.Auth{ClientID: "id", ClientSecret: "s"}},
		host.Server{Name: "ours", URL: "https://a.example", Auth: host.Auth{AssumePKCE: true, OmitResource: true}})
}

func TestConfigOfAPlugin(t *testing.T) {
	const text = `{"mcpServers":{"a":{"command":"${CLAUDE_PLUGIN_ROOT}/run"}}}`
	for _, names := range [][]string{{".mcp.json"}, {".claude-plugin/plugin.json"}, {"conf/mcp.json", ".claude-plugin/plugin.json"}} {
		dir := t.TempDir()
		for _, name := range names {
			writeConfig(t, dir, name, text)
		}
		wantConfigServers(t, mustLoadConfig(t, filepath.Join(dir, names[0]), configEnv()), host.Server{Name: "a", Command: dir + "/run"})
	}
}

// verdicts says what becomes of three tools of a server.
func verdicts(s host.Server) string {
	if s.Disabled {
		return "off"
	}
	if s.Err != nil {
		return s.Err.Error()
	}
	var all []string
	for _, name := range []string{"read", "write_file", "repo.drop"} {
		tool := session.Tool{Server: s.Name, Tool: mcp.Tool{Name: name}}
		switch p := s.Policy; {
		case tool.Matches(p.Deny...) || p.Allow != nil && !tool.Matches(p.Allow...):
			all = append(all, "deny")
		case tool.Matches(p.Approve...) || p.ApproveMutating:
			all = append(all, "ask")
		default:
			all = append(all, "run")
		}
	}
	return strings.Join(all, " ")
}

func TestConfigKeepsOtherHostsRestrictions(t *testing.T) {
	const free, opencode = "run run run", `"$schema":"https://opencode.ai/config.json",`
	for _, c := range []struct{ file, entry, a, b string }{
		{file: `"mcp":{"excluded":["A"]},`, a: "off", b: free},
		{file: `"mcp":{"allowed":["b"]},`, a: "off", b: free},
		{file: `"mcp":{"allowed":["a","b"],"excluded":["a"]},`, a: "off", b: free},
		{file: `"mcp":{"allowed":[]},`, a: "off", b: "off"},
		{file: `"excludeMCPServers":["a"],`, a: "off", b: free},
		{file: `"deniedMcpServers":[{"serverName":"a"}],`, a: "off", b: free},
		{file: `"deniedMcpServers":[{"serverUrl":"https://*"}],`, a: "picks servers by name", b: "picks servers by name"},
		{file: `"chat.mcp.access":"none",`, a: "off", b: "off"},
		{file: `"contextFileName":"x","tools":{"exclude":["read","mcp_a_write_file"]},`, a: "deny deny run", b: "deny run run"},
		{file: `"permissions":{"deny":["Bash(rm:*)","mcp__a__write_file"],"ask":["mcp__b"]},`, a: "run deny run", b: "ask ask ask"},
		{file: opencode + `"tools":{"a*":false,"a_read":true,"b_repo_*":false},`, a: "run deny deny", b: "run run deny"},
		{file: opencode + `"permission":{"*":"deny","a_*":"allow","*_file":"ask","bash":{"*":"odd"}},`, a: "run ask run", b: "deny ask deny"},
		{file: opencode + `"permission":"ask","agent":{"build":{"tools":{"a_read":false}}},`, a: "deny ask ask", b: "ask ask ask"},
		{file: opencode + `"permissions":[{"action":"a_repo_drop","resource":"*","effect":"deny"}],`, a: "run run deny", b: free},
		{file: `"agent":{"tool_permissions":{"tools":{"mcp:a:read":{"default":"deny"}}}},`, a: "deny run run", b: free},
		{file: `"agent":{"default_profile":"p","profiles":{"p":{"enable_all_context_servers":false,"context_servers":{"a":{"tools":{"read":true}}}}}},`, a: "run deny deny", b: "deny deny deny"},

		{entry: `"sandboxEnabled":true,`, a: "sandboxEnabled: Patchbay has no sandbox"},
		{entry: `"sandboxEnabled":false,`, a: free},
		{entry: `"tools":[{"name":"read","permission_policy":"always_allow"},{"name":"write_file","permission_policy":"always_ask"},{"name":"repo.drop","permission_policy":"always_deny"}],`, a: "run ask deny"},
		{entry: `"tools":[{"name":"read","permission_policy":"always_allow","org_max_permission":"blocked"}],`, a: "deny run run"},
		{entry: `"tools":[{"name":"read","permission_policy":{"type":"always_ask"}}],`, a: "ask run run"},
		{entry: `"tools":[{"name":"read","permission_policy":"on_tuesdays"}],`, a: "not a permission"},
		{entry: `"tools":["*"],`, a: free},
		{entry: `"tools":["read"],`, a: "run deny deny"},
		{entry: `"disabled_tools":["read"],"default_tools_approval_mode":"prompt",`, a: "deny ask ask"},
		{entry: `"includeTools":[],`, a: "deny deny deny"},
		{entry: `"includeTools":["read"],"policy":{"allow":["x"]},`, a: "two lists"},
		{entry: `"headersHelper":"get-headers",`, a: "headersHelper: Patchbay does not run this"},
		{entry: `"authProviderType":"google_credentials",`, a: "only Gemini CLI"},
		{entry: `"experimental_environment":"remote",`, a: "only Codex"},
	} {
		text := fmt.Sprintf(`{%s"mcpServers":{"a":{%s"command":"x"},"b":{"command":"x"}}}`, c.file, c.entry)
		got := mustLoadConfig(t, writeConfig(t, t.TempDir(), "c.json", text), configEnv())
		if c.b == "" {
			c.b = free
		}
		if a, b := verdicts(got.Servers[0]), verdicts(got.Servers[1]); !strings.Contains(a, c.a) || !strings.Contains(b, c.b) {
			t.Errorf("%s\n got %s; %s\nwant %s; %s", text, a, b, c.a, c.b)
		}
	}
}

func TestConfigEntriesOfAnotherHostFailAlone(t *testing.T) {
	for _, entry := range []string{`{"source":"extension","settings":{"token":"x"}}`, `{"settings":{}}`, `{"enabled":true}`, `{"command":{"args":[]}}`, `{"type":"sdk","name":"x"}`,
		`{"command":null,"settings":{}}`, `{"command":""}`, `{"command":"run","env":{"KEY":"${user_config.api_key}"}}`} {
		got := mustLoadConfig(t, writeConfig(t, t.TempDir(), "c.json", `{"context_servers":{"a":`+entry+`,"b":{"command":"x"}}}`), nil)
		if !errors.As(got.Servers[0].Err, new(*host.ConfigError)) || got.Servers[1].Err != nil {
			t.Errorf("%s: got %v and %v", entry, got.Servers[0].Err, got.Servers[1].Err)
		}
	}
}

func TestConfigInAnotherFormat(t *testing.T) {
	for _, c := range [][3]string{
		{"c.txt", "# mine\nmcpServers:\n  - name: a\n", "is YAML"},
		{"c.yml", "\"mcpServers\": {}", "is YAML"},
		{"c.json", "<?xml version=\"1.0\"?>", "is XML"},
		{"c.json", `{\rtf1\ansi`, "is rich text"},
		{"c.json", "```json\n{}\n```", "is Markdown"},
		{"c.toml", "[mcp_servers.a]\ncommand = hunter2", "2:11: this is not valid TOML"},
		{"c.toml", "[mcp_servers.a]\ncommand = 1hunter2", "not valid TOML"},
		{"c.toml", "[mcp_servers.a]\n[mcp_servers.a]", "not valid TOML"},
		{"c.toml", "[mcp_servers.a]\ncommand = 'x'\n  args = 'hunter2'", "3:3: mcp_servers.a.args: expected a list"},
		{"c.toml", "a =\u00a01", `U+00A0`},
		{"c.toml", "model = 'x'", `"mcp_servers"`},
		{"c.toml", "a = " + strings.Repeat("[", 100_000), "not valid TOML"},
	} {
		_, err := host.LoadConfig(writeConfig(t, t.TempDir(), c[0], c[1]), nil)
		if !errors.As(err, new(*host.ConfigError)) || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %.200v, want %s", c[1], err, c[2])
		}
	}
}

func TestConfigPolicyOfResourcesAndPrompts(t *testing.T) {
	p := mustLoadConfig(t, writeConfig(t, t.TempDir(), "c.json",
		`{"servers":{},"policy":{"allowResources":[],"denyResources":["file:///etc/*"],"allowPrompts":["a:*"],"denyPrompts":["x"]}}`), nil).Policy
	if got := slices.Concat(p.DenyResources, p.AllowPrompts, p.DenyPrompts); p.AllowResources == nil || !slices.Equal(got, []string{"file:///etc/*", "a:*", "x"}) {
		t.Errorf("got %+v", p)
	}
}
