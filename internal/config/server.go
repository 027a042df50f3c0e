package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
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
	fileEnv                 map[string]string
	include, exclude        []string // other hosts' lists of tools
}

func disabled(name string) Server {
	return Server{Server: session.Server{Name: name}, Disabled: true}
}

func readServer(v value) Server {
	e := &entry{}
	e.Name = v.key
	v.serverErr = &e.Err
	// A disabled entry is often unfinished, and must ask for no input.
	if off, on := v.member("disabled"), v.member("enabled"); off.kind() != 'n' && off.boolean() || on.kind() != 'n' && !on.boolean() {
		if e.Err == nil {
			return disabled(e.Name)
		}
	}
	before := len(v.file.mistakes)
	v.tolerant(e.keys(), append(restrictingKeys(), "policy", "limits", "supervision"))
	if len(v.file.mistakes) > before {
		return e.Server
	}
	e.settleEndpoint(v)
	if e.fileEnv != nil {
		maps.Copy(e.fileEnv, e.Endpoint.Env)
		e.Endpoint.Env = e.fileEnv
	}
	e.Policy.Deny = append(e.Policy.Deny, e.exclude...)
	if e.include != nil {
		if e.Policy.Allow != nil {
			v.fail(`give either "includeTools" or "allow" in "policy"`)
		}
		e.Policy.Allow = e.include
	}
	if check := v.file.Check; check != nil && e.Err == nil {
		if err := check(e.Server); err != nil {
			v.failServer("%w", err)
		}
	}
	return e.Server
}

func (e *entry) keys() table {
	keep := func(to *value) func(value) { return func(v value) { *to = v } }
	exclude := func(v value) { e.exclude = append(e.exclude, v.toolNames()...) }
	return table{
		"command":    keep(&e.command),
		"args":       assign(&e.Endpoint.Args, value.texts),
		"env":        assign(&e.Endpoint.Env, value.textMap),
		"envFile":    assign(&e.fileEnv, value.envFile),
		"inheritEnv": assign(&e.Endpoint.InheritEnv, value.boolean),
		"cwd":        assign(&e.Endpoint.Dir, value.workspacePath),

		"url": keep(&e.url), "serverUrl": keep(&e.url), "httpUrl": keep(&e.url),
		"type": keep(&e.transport), "transport": keep(&e.transport), "transportType": keep(&e.transport),
		"headers": assign(&e.Endpoint.Header, value.header),
		"auth":    e.readAuth,
		"oauth":   e.readOAuth,
		"rest":    assign(&e.REST, value.restAPI),

		"required": assign(&e.Required, value.boolean),
		"shared":   assign(&e.Shared, value.boolean),
		"trusted":  assign(&e.Trusted, value.boolean),
		"protocol": assign(&e.Protocol, value.protocol),
		"roots":    assign(&e.Roots, value.roots),

		"policy":        policyKeys(&e.Policy).section,
		"includeTools":  assign(&e.include, value.toolNames),
		"excludeTools":  exclude,
		"disabledTools": exclude,
		"limits":        limitKeys(&e.Limits).section,
		"supervision":   supervisionKeys(&e.Supervision).section,
		"rate":          table{"perSecond": assign(&e.Rate.PerSecond, value.number), "burst": assign(&e.Rate.Burst, value.count)}.section,
	}
}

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
	default:
		v.fail(`it needs a "command" or a "url"`)
	}
}

var commandWord = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

func (e *entry) readCommand() {
	v := e.command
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

// toolNames reads a list of tools' own names as patterns that match just those.
func (v value) toolNames() []string {
	quote := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)
	return listOf(v, func(name value) string { return "*:" + quote.Replace(name.literal()) })
}

func (e *entry) authKeys() table {
	a := &e.Auth
	id, secret := assign(&a.ClientID, value.text), assign(&a.ClientSecret, value.text)
	return table{
		"token":    assign(&a.Token, value.text),
		"clientId": id, "CLIENT_ID": id, // Cursor's spelling
		"clientSecret": secret, "CLIENT_SECRET": secret,
		"clientName":        assign(&a.ClientName, value.text),
		"clientMetadataUrl": assign(&a.ClientMetadataURL, value.name),
		"clientCredentials": assign(&a.ClientCredentials, value.boolean),
		"privateKeyFile":    assign(&a.PrivateKeyFile, value.ownPath),
		"keyId":             assign(&a.KeyID, value.text),
		"issuer":            assign(&a.Issuer, value.name),
		"redirectUrl":       assign(&a.RedirectURL, value.name),
		"allowHttp":         assign(&a.AllowHTTP, value.boolean),
		"callbackPort":      func(v value) { a.RedirectURL = fmt.Sprintf("http://localhost:%d/callback", v.count()) },
		"scopes": func(v value) {
			if v.kind() == '"' {
				a.Scopes = strings.Fields(v.text())
			} else {
				a.Scopes = v.texts()
			}
		},
	}
}

// readAuth reads our own section. Other hosts have one of the same name, so
// what is not understood there fails this server alone.
func (e *entry) readAuth(v value) {
	keys := e.authKeys()
	switch {
	case v.kind() == '"' && v.literal() == "oauth": // the default anyway
	case v.kind() != '{':
		v.failServer(`expected an object, such as {"token": "${TOKEN}"}`)
	default:
		keys["type"] = func(value) {} // follows from the other keys
		v.each(keys, func(m value) {
			m.failServer("unknown key; the keys here are %s", strings.Join(e.authKeys().names(), ", "))
		})
	}
}

// readOAuth reads the section of Claude Code and VS Code.
func (e *entry) readOAuth(v value) {
	if v.kind() == '{' {
		v.tolerant(e.authKeys(), nil)
	}
}
