package config

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/session"
)

// An entry is a server's definition while it is being read.
type entry struct {
	Server
	command, url, transport value
	baseEnv                 map[string]string // what "env" is laid over
}

func disabled(name string) Server {
	return Server{Server: session.Server{Name: name}, Disabled: true}
}

// readServer reads the entry v. The file and its project may restrict it.
func readServer(v, root, project value) Server {
	e := &entry{baseEnv: map[string]string{}}
	e.Name, e.Endpoint.Env, e.Endpoint.Header = v.key, map[string]string{}, http.Header{}
	v.serverErr = &e.Err
	// A disabled entry is often unfinished, and must ask for no input.
	off, on := v.member("disabled"), v.member("enabled")
	if (off.kind() != 'n' && off.boolean() || on.kind() != 'n' && !on.boolean()) && e.Err == nil || e.switchedOff(root, project) {
		return disabled(e.Name)
	}
	before := len(v.file.mistakes)
	v.tolerant(e.keys(), append(restrictingKeys(), "policy", "limits", "supervision"))
	if len(v.file.mistakes) > before || v.kind() != '{' {
		return e.Server
	}
	e.settleEndpoint(v)
	maps.Copy(e.baseEnv, e.Endpoint.Env)
	e.Endpoint.Env, e.Endpoint.Header = orNil(e.baseEnv), orNil(e.Endpoint.Header)
	e.readEntryRules(v)
	e.readFileRules(root)
	if check := v.file.Check; check != nil && e.Err == nil {
		if err := check(e.Server); err != nil {
			v.failServer("%w", err)
		}
	}
	return e.Server
}

func orNil[M ~map[string]V, V any](m M) M {
	if len(m) == 0 {
		return nil
	}
	return m
}

// failAt fails the server for what stands at v, which may be outside its entry.
func (e *entry) failAt(v value, format string, args ...any) {
	v.serverErr = &e.Err
	v.failServer(format, args...)
}

func (e *entry) keys() table {
	keep := func(to *value) func(value) { return func(v value) { *to = v } }
	keys := table{
		"command":    keep(&e.command),
		"args":       assign(&e.Endpoint.Args, value.texts),
		"env":        e.readEnv,
		"envFile":    func(v value) { maps.Copy(e.baseEnv, v.envFile()) },
		"inheritEnv": assign(&e.Endpoint.InheritEnv, value.boolean),
		"cwd":        assign(&e.Endpoint.Dir, value.workspacePath),

		"url": keep(&e.url), "serverUrl": keep(&e.url), "httpUrl": keep(&e.url),
		"type": keep(&e.transport), "transport": keep(&e.transport), "transportType": keep(&e.transport),
		"headers": e.readHeader,
		"auth":    e.readAuth,
		"oauth":   e.readOAuth,
		"rest":    assign(&e.REST, value.restAPI),

		"required": assign(&e.Required, value.boolean),
		"shared":   assign(&e.Shared, value.boolean),
		"trusted":  assign(&e.Trusted, value.boolean),
		"protocol": assign(&e.Protocol, value.protocol),
		"roots":    assign(&e.Roots, value.roots),

		"policy":      policyKeys(&e.Policy).section,
		"limits":      limitKeys(&e.Limits).section,
		"supervision": supervisionKeys(&e.Supervision).section,
		"rate":        table{"perSecond": assign(&e.Rate.PerSecond, value.number), "burst": assign(&e.Rate.Burst, value.count)}.section,
	}
	maps.Copy(keys, e.foreignKeys())
	return keys
}

func (e *entry) readEnv(v value)    { maps.Copy(e.Endpoint.Env, v.textMap()) }
func (e *entry) readHeader(v value) { maps.Copy(e.Endpoint.Header, v.header()) }

// settleEndpoint decides among the command, the URL and the REST API.
func (e *entry) settleEndpoint(v value) {
	given := func(v value) bool { return v.kind() != 'n' && (v.kind() != '"' || v.literal() != "") }
	local, remote := given(e.command), given(e.url)
	if e.REST != nil {
		if local || remote || given(e.transport) && e.transport.name() != "rest" {
			v.fail(`"rest" goes with no "command", "url" or "type": the API's "url" belongs inside it`)
		}
		return
	}
	if given(e.transport) {
		name := cmp.Or(e.transport.member("type"), e.transport).name()
		switch nearestKey(name, []string{"stdio", "local", "http", "streamablehttp", "remote", "sse", "rest"}, 0) {
		case "stdio", "local":
			remote = false
		case "rest":
			e.transport.failServer(`the API and its tools belong in a "rest" section`)
			return
		case "sse":
			local, e.Endpoint.Transport = false, client.SSE
		case "streamablehttp":
			local, e.Endpoint.Transport = false, client.StreamableHTTP
		case "http", "remote":
			local = false // editors fall back from this to HTTP+SSE, as detection does
		default:
			e.transport.failServer(`the transport %q is not supported: use "stdio", "http" or "sse"`, name)
			return
		}
	}
	switch {
	case local && remote:
		v.fail(`it has both a "command" and a "url": remove one, or choose with "type"`)
	case local:
		e.readCommand()
		e.Endpoint.Dir = cmp.Or(e.Endpoint.Dir, v.file.serverDir)
	case remote:
		e.Endpoint.URL = strings.TrimSpace(e.url.name())
	case given(e.command) || given(e.url):
		e.transport.fail(`"stdio" goes with a "command", and the other transports with a "url"`)
	case slices.ContainsFunc(v.members(), isMisspeltEndpoint):
		v.fail(`it needs a "command" or a "url"`)
	default:
		v.failServer(`it has no "command" or "url": an extension or built-in server runs only in its own host`)
	}
}

// isMisspeltEndpoint passes over a "command" or "url" that is there but blank, as hosts
// leave it for their extensions.
func isMisspeltEndpoint(m value) bool {
	meant := nearestKey(m.key, []string{"command", "url"}, 1)
	return meant != "" && meant != m.key
}

var commandWord = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

func (e *entry) readCommand() {
	v := e.command
	if v.kind() == '{' { // Zed's older form
		if v.member("path").word() == "" {
			v.failServer(`it needs the program's "path"`)
			return
		}
		v.tolerant(table{"args": assign(&e.Endpoint.Args, value.texts), "env": e.readEnv}, nil)
		v = v.member("path")
	}
	var words []string
	if v.kind() == '[' {
		words = v.texts()
	} else {
		words = []string{v.expandHome(strings.TrimSpace(v.name()))}
	}
	if v.kind() == '"' && len(e.Endpoint.Args) == 0 && strings.Contains(v.literal(), " ") && !isProgram(words[0]) {
		// Cursor takes a whole command line here. A path with spaces looks the
		// same, so the first word must be a program.
		var split []string
		for _, word := range commandWord.FindAllString(v.literal(), -1) {
			if last := len(word) - 1; last > 0 && word[0] == word[last] && (word[0] == '"' || word[0] == '\'') {
				word = word[1:last]
			}
			split = append(split, v.expandHome(v.expand(word)))
		}
		if len(split) > 0 && isProgram(split[0]) {
			words = split
		}
	}
	if len(words) > 0 {
		e.Endpoint.Command, e.Endpoint.Args = words[0], slices.Concat(words[1:], e.Endpoint.Args)
	}
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

func (v value) envFile() map[string]string {
	path := v.workspacePath()
	if path == "" {
		return nil
	}
	text, err := readSource(path)
	if err != nil {
		v.failServer("%w", err)
		return nil
	}
	// Editors take a $ in a password as it is, and the parser would not.
	env, err := godotenv.UnmarshalBytes(bytes.ReplaceAll(text.data, []byte("$"), []byte{0}))
	if err != nil { // its text quotes the file, secrets included
		v.failServer("%s has a line that is not NAME=value, or a quote that is not closed", path)
		return nil
	}
	for name, value := range env {
		env[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	return env
}

func (v value) protocol() string {
	name := v.name()
	if name == "auto" {
		return ""
	}
	if name != "" && revision.Find(name) == nil {
		v.fail("%q is not one of the revisions %s", name, strings.Join(revision.Versions(), ", "))
	}
	return name
}
