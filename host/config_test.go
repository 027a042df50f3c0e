package host_test

import (
	"encoding/binary"
	"errors"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func writeConfig(tb testing.TB, dir, name, text string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		tb.Fatal(err)
	}
	return path
}

func configEnv() *host.ConfigOptions {
	env := map[string]string{"KEY": "k$1${KEY}", "EMPTY": "", "PATCHBAY_INPUT_API_KEY": "typed"}
	return &host.ConfigOptions{LookupEnv: func(name string) (string, bool) { v, ok := env[name]; return v, ok }}
}

func mustLoadConfig(t *testing.T, path string, opts *host.ConfigOptions) host.Options {
	t.Helper()
	loaded, err := host.LoadConfig(path, opts)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantConfigServers(t *testing.T, got host.Options, want ...host.Server) {
	t.Helper()
	if diff := cmp.Diff(want, got.Servers, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("servers (-want +got):\n%s", diff)
	}
}

func TestConfigAsEditorsSaveIt(t *testing.T) {
	const entry = `{"command":"run","args":["é"],"unknown":{"x":[1]},"autoApprove":["x"],"timeout":60,"limit":3,"env":null}`
	const text = "// mine\n{\"mcpServers\": {\n/* one */ \"a\": " + entry + ",\n\"//\": \"remark\",},} // end"
	wide := func(order binary.AppendByteOrder, s string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(s)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for name, text := range map[string]string{
		"comments":         text,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":         wide(binary.LittleEndian, "\ufeff"+text),
		"UTF-16BE":         wide(binary.BigEndian, "\ufeff"+text),
		"UTF-16 unmarked":  wide(binary.LittleEndian, text),
		"servers":          `{"inputs":[],"servers":{"a":` + entry + `}}`,
		"settings":         `{"editor.tabSize":2,"mcp":{"discovery":{"enabled":true},"servers":{"a":` + entry + `}}}`,
		"dotted settings":  `{"mcp.servers":{"a":` + entry + `}}`,
		"workspace":        `{"folders":[],"settings":{"mcp":{"servers":{"a":` + entry + `}}}}`,
		"dev container":    `{"customizations":{"vscode":{"mcp":{"servers":{"a":` + entry + `}}}}}`,
		"bare":             `{"a":` + entry + `}`,
		"list":             `{"mcpServers":[{"name":"a","command":["run","é"]}]}`,
		"type and old URL": `{"mcpServers":{"a":{"type":"stdio","url":"http://old.example","command":"run","args":["é"]}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoadConfig(t, writeConfig(t, t.TempDir(), "c.json", text), nil)
			wantConfigServers(t, got, host.Server{Name: "a", Command: "run", Args: []string{"é"}})
		})
	}
}

func TestConfigOfVSCode(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, ".env", "\ufeff# remark\r\nexport A=pa$SWORD\r\nB=\"from file\"\r\n")
	path := writeConfig(t, dir, ".vscode/mcp.json", `{"servers":{
		"local":{"command":"run","envFile":"${workspaceFolder}/.env","env":{"B":"${input:api-key}","PORT":80,"GONE":null},
			"args":["${KEY}","${env:KEY}","${NONE:-${EMPTY:-d}}","${EMPTY}","${input:region}","$${KEY} $KEY ${1} ${x%y} ${"]},
		"sub":{"command":"run","cwd":"sub"},
		"off":{"disabled":true,"args":"${input:never}"},
		"new":{"type":"streamable-http","url":"https://a.example/mcp","headers":{"X-Key":"${KEY}"}},
		"old":{"type":"sse","serverUrl":"https://a.example/sse","auth":{"CLIENT_ID":"id","scopes":"a b"}},
		"any":{"type":"http","url":"https://a.example","oauth":{"callbackPort":8080,"other":1},"disabledTools":["a*"]}},
		"inputs":[{"id":"region","default":"eu","options":["us",{"label":"Europe","value":"eu"}]}]}`)
	wantConfigServers(t, mustLoadConfig(t, path, configEnv()),
		host.Server{Name: "local", Command: "run", Dir: dir, Env: map[string]string{"A": "pa$SWORD", "B": "typed", "PORT": "80"},
			Args: []string{"k$1${KEY}", "k$1${KEY}", "d", "", "eu", "${KEY} $KEY ${1} ${x%y} ${"}},
		host.Server{Name: "sub", Command: "run", Dir: filepath.Join(dir, "sub")},
		host.Server{Name: "off", Disabled: true},
		host.Server{Name: "new", URL: "https://a.example/mcp", Transport: client.StreamableHTTP, Header: http.Header{"X-Key": {"k$1${KEY}"}}},
		host.Server{Name: "old", URL: "https://a.example/sse", Transport: client.SSE, Auth: host.Auth{ClientID: "id", Scopes: []string{"a", "b"}}},
		host.Server{Name: "any", URL: "https://a.example", Auth: host.Auth{RedirectURL: "http://localhost:8080/callback"}, Policy: session.Policy{Deny: []string{`*:a\*`}}})

	var asked []host.ConfigInput
	opts := configEnv()
	opts.Input = func(in host.ConfigInput) (string, error) { asked = append(asked, in); return "us", nil }
	got := mustLoadConfig(t, path, opts)
	if want := []host.ConfigInput{{ID: "region", Default: "eu", Choices: []string{"us", "eu"}}}; !cmp.Equal(asked, want) || got.Servers[0].Args[4] != "us" {
		t.Errorf("asked %v, and got %q", asked, got.Servers[0].Args)
	}
}

func TestConfigOfClaudeCode(t *testing.T) {
	dir := t.TempDir()
	path := writeConfig(t, dir, ".claude.json", strings.ReplaceAll(`{"mcpServers":{"a":{"command":"user"},"b":{"command":"user"},"c":{"command":"user"}},"projects":{
		"DIR":{"mcpServers":{"outer":{"command":"x"}}},
		"DIR/app":{"allowedTools":[],"mcpServers":{"a":{"command":"project"}},"disabledMcpServers":["c"]},
		"DIR/app2":{"mcpServers":{"broken":1}}}}`, "DIR", filepath.ToSlash(dir)))
	wantConfigServers(t, mustLoadConfig(t, path, &host.ConfigOptions{Workspace: filepath.Join(dir, "app", "src")}),
		host.Server{Name: "b", Command: "user"}, host.Server{Name: "c", Disabled: true}, host.Server{Name: "a", Command: "project"})
}

func TestConfigCommandLine(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	opts := &host.ConfigOptions{LookupEnv: func(string) (string, bool) { return self, true }}
	path := writeConfig(t, t.TempDir(), "c.json", `{"mcpServers":{"a":{"command":"${SELF} -y 'two words'"},"b":{"command":"/no such/program"}}}`)
	wantConfigServers(t, mustLoadConfig(t, path, opts),
		host.Server{Name: "a", Command: self, Args: []string{"-y", "two words"}}, host.Server{Name: "b", Command: "/no such/program"})
}

func TestConfigSettings(t *testing.T) {
	dir := t.TempDir()
	got := mustLoadConfig(t, writeConfig(t, dir, "c.json", `{
		"policy":{"allow":[],"deny":["d"],"readOnly":true,"harmless":["h"],"approve":["a"],"approveMutating":true,"autoApprove":["x"],"pins":"l.lock"},
		"limits":{"messageBytes":"1MiB","cacheBytes":2,"depth":3,"inFlight":4,"pages":5,"rounds":6,"start":"1s","probe":"2s","idle":"3s","call":"4s","person":"5m"},
		"supervision":{"lazy":true,"idleStop":"1s","backoff":"2s","maxBackoff":"3s","stable":"4s","maxRestarts":0,"cooldown":"never"},
		"audit":{"file":"audit.jsonl","redact":["pin"],"maxBytes":"1kB"},"toolBudget":{"count":7,"bytes":8},
		"storeDir":"state","egressGuard":{"allow":["10.1.0.0/16"]},"roots":["src"],
		"mcpServers":{"a":{"url":"https://a.example","required":true,"shared":true,"trusted":"true","protocol":"2025-06-18",
			"rate":{"perSecond":0.5,"burst":2},"limits":{"inFlight":1},"supervision":{"maxRestarts":2},"policy":{"deny":["x"]},
			"auth":{"clientId":"i","clientCredentials":true,"privateKeyFile":"k.pem"}}}}`), nil)
	wantConfigServers(t, got, host.Server{
		Name: "a", URL: "https://a.example", Required: true, Shared: true, Trusted: true, Protocol: "2025-06-18",
		Rate: session.Rate{PerSecond: 0.5, Burst: 2}, Limits: client.Limits{InFlight: 1}, Supervision: session.Supervision{MaxRestarts: 2},
		Policy: session.Policy{Deny: []string{"x"}}, Auth: host.Auth{ClientID: "i", ClientCredentials: true, PrivateKeyFile: filepath.Join(dir, "k.pem")},
	})
	const s = time.Second
	want := host.Options{
		Policy:      session.Policy{Allow: []string{}, Deny: []string{"d"}, ReadOnly: true, Harmless: []string{"h"}, Approve: []string{"a"}, ApproveMutating: true, AutoApprove: []string{"x"}},
		Limits:      client.Limits{MessageBytes: 1 << 20, CacheBytes: 2, Depth: 3, InFlight: 4, Pages: 5, Rounds: 6, Start: s, Probe: 2 * s, Idle: 3 * s, Call: 4 * s, Person: 300 * s},
		Supervision: session.Supervision{Lazy: true, IdleStop: s, Backoff: 2 * s, MaxBackoff: 3 * s, Stable: 4 * s, MaxRestarts: -1, Cooldown: -1},
		Audit:       session.Audit{Redact: []string{"pin"}, MaxBytes: 1000}, ToolBudget: session.ToolBudget{Count: 7, Bytes: 8},
		PinFile: filepath.Join(dir, "l.lock"), AuditFile: filepath.Join(dir, "audit.jsonl"), StoreDir: filepath.Join(dir, "state"),
		Guard: &client.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}, Roots: []string{filepath.Join(dir, "src")},
	}
	if got.Servers = nil; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestConfigMistakes(t *testing.T) {
	server := func(entry string) string { return "{\"mcpServers\":{\r\n\"a\":" + entry + "}}" }
	for text, want := range map[string]string{
		"":                         "1:1: the file is empty",
		"[]":                       "1:1: expected an object, found a list",
		`{"mcpservrs":{}}`:         `1:1: there is no "mcpServers"`,
		"{\n\"servers\":{\n":       "2:12: the file ends too soon",
		"{\"a\":1\n \"b\":2}":      "2:2: a comma",
		"{\n“servers”:{}}":         "2:1: text must stand in straight double quotes",
		"{\n\"é\":\"caf\xe9\"}":    "2:9: the file is neither UTF-8 nor UTF-16",
		strings.Repeat("[", 1<<20): "1:513: over the limit on config nesting",

		server(`{"command":"C:\hunter2"}`):                    `2:16: this string has a bad escape`,
		server(`{"command":hunter2}`):                         `2:16: text must stand in`,
		server(`{"command":"x","args":"hunter2"}`):            `2:20: mcpServers.a.args: expected a list, found text`,
		server(`{"command":"x","env":{"K":[]}}`):              `mcpServers.a.env.K: expected text`,
		server(`{"command":7}`):                               `expected text, found a number`,
		server(`{"comand":"x"}`):                              `2:1: mcpServers.a: it needs a "command" or a "url"`,
		server(`{"command":"x","url":"y"}`):                   `it has both`,
		server(`{"command":"x","type":"sse"}`):                `"stdio" goes with a "command"`,
		server(`{"command":"x"},"a":{"command":"y"}`):         `defined twice`,
		server(`{"command":"x","protocol":"2020"}`):           `not one of the revisions`,
		server(`{"command":"x","policy":{"denny":["x"]}}`):    `policy.denny: unknown key; did you mean "deny"?`,
		server(`{"command":"x","policy":{"read_only":true}}`): `did you mean "readOnly"?`,
		server(`{"command":"x","polciy":{}}`):                 `did you mean "policy"?`,
		server(`{"command":"x","deny":["x"]}`):                `belongs inside "policy"`,
		server(`{"command":"x","policy":{"deny":["[ab]"]}}`):  `deny[0]: expected a pattern`,
		server(`{"command":"x","limits":{"call":30}}`):        `expected a time with its unit`,
		server(`{"command":"x","limits":{"pages":-1}}`):       `expected a number from 0`,

		`{"servers":{},"policy":{"deny":["a"],"deny":[]}}`: `given twice`,
		`{"servers":{},"policy":{"deny":["${UNSET}"]}}`:    `UNSET is not set`,
		`{"servers":{},"policy":{"block":[]}}`:             `the keys here are allow,`,
		`{"servers":{},"Policy":{}}`:                       `did you mean "policy"?`,
	} {
		path := writeConfig(t, t.TempDir(), "c.json", text)
		_, err := host.LoadConfig(path, configEnv())
		mistake, ok := errors.AsType[*host.ConfigError](err)
		if !ok || mistake.File != path || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestConfigFailsOneServerAlone(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command":"${UNSET}"}`:                           "UNSET is not set",
		`{"url":"${env:UNSET}/mcp"}`:                       "UNSET is not set",
		`{"command":"x","limits":{"call":"${UNSET}"}}`:     "UNSET is not set",
		`{"command":"x","env":{"K":"${input:the-token}"}}`: "PATCHBAY_INPUT_THE_TOKEN",
		`{"command":"${config:python}"}`:                   "only VS Code",
		`{"command":"x","envFile":"none.env"}`:             "none.env",
		`{"command":"x","envFile":"c.json"}`:               "not NAME=value",
		`{"type":"ws","url":"ws://a.example"}`:             `"ws" is not supported`,
		`{"url":"a.example/hunter2"}`:                      "its URL is not of the form",
		`{"url":"https://a.example","auth":{"tokn":"x"}}`:  "auth.tokn: unknown key",
	} {
		opts := mustLoadConfig(t, writeConfig(t, t.TempDir(), "c.json", "{\"servers\":{\n\"bad\":"+entry+`,"good":{"command":"x"}}}`), configEnv())
		mistake, ok := errors.AsType[*host.ConfigError](opts.Servers[0].Err)
		if !ok || mistake.Line != 2 || !strings.Contains(mistake.Error(), want) || strings.Contains(mistake.Error(), "hunter2") || opts.Servers[1].Err != nil {
			t.Errorf("%s: got %v and %v, want %s", entry, opts.Servers[0].Err, opts.Servers[1].Err, want)
		}
	}
}

func TestConfigSizeLimit(t *testing.T) {
	path := writeConfig(t, t.TempDir(), "c.json", `{"servers":{}}`+strings.Repeat(" ", 32<<20-20))
	mustLoadConfig(t, path, nil)
	if err := os.Truncate(path, 256<<20); err != nil {
		t.Fatal(err)
	}
	if _, err := host.LoadConfig(path, nil); !errors.As(err, new(*mcp.LimitError)) {
		t.Errorf("got %v", err)
	}
}
