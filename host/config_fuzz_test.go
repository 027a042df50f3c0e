package host

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// FuzzConfig checks that a file gives either a mistake with its place, or
// definitions that a Host accepts.
func FuzzConfig(f *testing.F) {
	f.Add([]byte(`{"mcpServers":{"a":{"command":"x y","args":["${A:-${env:B}}",1],"env":{"K":"${input:k}"},"policy":{"deny":["*"]}},},} // c`))
	f.Add([]byte(`{"mcp":{"servers":[{"name":"a","type":"sse","url":"http://a.example","auth":{"scopes":"a"}}],"inputs":[{"id":"k","options":[1]}]}}`))
	f.Add([]byte(`{"projects":{"/":{"mcpServers":{}}},"limits":{"call":"1s","cacheBytes":"1MiB"},"egressGuard":true,"roots":["."]}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte("[mcp_servers.a]\ncommand = 'x'\nenv = {K = 1.5}\ntools.t.approval_mode = 'prompt'\n[[x.y]]\nz = [1, {a.b = 2}]\n[x.y.w]"))
	f.Add([]byte(`{"mcp":{"a":{"type":"local","command":["x","{env:A}"]}},"permission":{"*":"deny","a_*b":"ask"}}`))
	f.Add([]byte(`{"mcp":{"allowed":["a"]},"tools":{"exclude":["t"]},"mcpServers":{"a":{"command":{"path":"$A"},"tools":[{"name":"t","permission_policy":"always_ask"}]}}}`))
	namesFile := regexp.MustCompile(`envFile|\{file:`)
	name := filepath.Join(f.TempDir(), "c.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		if namesFile.Match(bytes.ReplaceAll(data, []byte{0}, nil)) { // in UTF-16 too
			t.Skip("it could name any file on the machine")
		}
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
		opts, err := LoadConfig(name, &ConfigOptions{LookupEnv: func(name string) (string, bool) { return name, len(name) == 1 }})
		if err != nil {
			if mistake, ok := errors.AsType[*ConfigError](err); !ok || mistake.Line < 1 || mistake.Line > len(data)+1 {
				t.Fatalf("an error without a place in the file: %v", err)
			}
			return
		}
		_, err = enabled(opts.Servers, &opts)
		if err = errors.Join(err, opts.Policy.Validate()); err != nil {
			t.Fatalf("loaded, but not accepted: %v", err)
		}
	})
}
