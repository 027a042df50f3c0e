package config

import (
	"cmp"
	"time"
)

// foreignKeys are other hosts' ways to say how a server is reached.
func (e *entry) foreignKeys() table {
	only := func(why string) func(value) { return func(v value) { v.failServer("%s", why) } }
	unless := func(harmless, why string) func(value) {
		return func(v value) {
			if v.word() != harmless {
				only(why)(v)
			}
		}
	}
	helper := unless("", `Patchbay does not run this command, so the server would get none of its headers: give "headers" or "auth" in its place`)
	elsewhere := unless("local", "only Codex can run a server in another environment")
	return table{
		"environment":              e.readEnv, // opencode
		"headersHelper":            helper,    // Claude Code
		"authProviderType":         unless("dynamic_discovery", "only Gemini CLI can log in this way"),
		"http_headers_helper":      helper, // Codex, as are the rest
		"experimental_environment": elsewhere,
		"environment_id":           elsewhere,
		"http_headers":             e.readHeader,
		"env_http_headers":         e.readEnvHeaders,
		"env_vars":                 e.readEnvNames,
		"bearer_token":             assign(&e.Auth.Token, value.text),
		"bearer_token_env_var":     func(v value) { e.Auth.Token = v.variable("env:" + v.literal()) },
		"oauth_resource":           e.readResource,
		"scopes":                   e.readScopes,
		"startup_timeout_ms":       func(v value) { e.Limits.Start = cmp.Or(e.Limits.Start, v.times(time.Millisecond)) },
		"startup_timeout_sec":      func(v value) { e.Limits.Start = v.times(time.Second) },
		"tool_timeout_sec":         func(v value) { e.Limits.Call = v.times(time.Second); e.Limits.Idle = e.Limits.Call },
	}
}

func (v value) times(unit time.Duration) time.Duration {
	return time.Duration(v.number() * float64(unit))
}

// readEnvNames passes on those of the named variables that are set.
func (e *entry) readEnvNames(list value) {
	for _, item := range list.elements() {
		name := cmp.Or(item.member("name"), item).literal()
		if text, set := list.file.LookupEnv(name); set {
			e.baseEnv[name] = text
		}
	}
}

// readEnvHeaders reads headers whose values are in variables. Codex leaves one
// out if its variable is not set.
func (e *entry) readEnvHeaders(v value) {
	for _, m := range v.members() {
		if text, _ := v.file.LookupEnv(m.literal()); text != "" {
			e.Endpoint.Header.Set(m.key, text)
		}
	}
}
