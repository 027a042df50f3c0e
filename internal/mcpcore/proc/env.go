package proc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// baseNames lists what programs need to run at all, and nothing that is a key
// to a service. Names match in any case, as the proxy variables come in both.
const baseNames = " PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TMP TEMP" +
	" XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR" +
	" HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY" +
	" SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE" +
	" GOCOVERDIR GORACE" + // for a test that starts a server written in Go
	" APPDATA LOCALAPPDATA ALLUSERSPROFILE COMSPEC HOMEDRIVE HOMEPATH NUMBER_OF_PROCESSORS OS" +
	" PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432" +
	" SYSTEMDRIVE SYSTEMROOT USERDOMAIN USERNAME USERPROFILE WINDIR "

func inBase(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "LC_") ||
		!strings.Contains(name, " ") && strings.Contains(baseNames, " "+name+" ")
}

// environment builds the child's environment from the parent's. The result is
// never nil, which would mean "inherit everything" to os/exec.
func environment(parent []string, spec Spec, foldCase bool) ([]string, error) {
	entries := make(map[string]string)
	set := func(name, value string) {
		key := name
		if foldCase {
			key = strings.ToUpper(name)
		}
		entries[key] = name + "=" + value
	}
	for _, entry := range parent {
		if name, value, _ := strings.Cut(entry, "="); name != "" && (spec.InheritEnv || inBase(name)) {
			set(name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		value := spec.Env[name]
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			name, _, _ = strings.Cut(name, "=")
			return nil, fmt.Errorf("environment variable %q has an invalid name or value", name)
		}
		set(name, value)
	}
	env := slices.AppendSeq([]string{}, maps.Values(entries))
	slices.Sort(env)
	return env, nil
}

func getenv(env []string, name string, foldCase bool) string {
	for _, entry := range env {
		if key, value, _ := strings.Cut(entry, "="); key == name || foldCase && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
