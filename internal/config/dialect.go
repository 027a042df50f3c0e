package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A dialect is a host in whose files some text has a meaning that it lacks in
// others. A key that only one host knows needs none: it is read in any file.
type dialect int

const (
	common   dialect = iota
	gemini           // $NAME is a variable
	opencode         // {env:NAME} and {file:PATH} are variables, and "tools" switches tools off
)

func (f *reader) detectDialect(root value) dialect {
	file, folder := filepath.Base(f.text.name), filepath.Base(f.dir)
	schema := root.member("$schema").word()
	has := func(v value, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return v.member(key).kind() != 'n' })
	}
	switch {
	case strings.HasPrefix(file, "opencode.") || strings.Contains(schema, "opencode") || len(directEntries(root.member("mcp"))) > 0:
		return opencode
	case folder == ".gemini" || folder == ".qwen" || file == "gemini-extension.json" || strings.Contains(schema, "gemini-cli"),
		has(root.member("mcp"), "allowed", "excluded"), has(root.member("security"), "auth", "folderTrust"),
		has(root, "selectedAuthType", "contextFileName", "allowMCPServers", "excludeMCPServers"):
		return gemini
	}
	return common
}

// directEntries returns the servers that stand directly under "mcp", as
// opencode has them. Other hosts keep settings there.
func directEntries(mcp value) []value {
	lacks := func(keys ...string) func(value) bool {
		return func(m value) bool {
			return !slices.ContainsFunc(keys, func(key string) bool { kind := m.member(key).kind(); return kind != 'n' && kind != '{' })
		}
	}
	if len(slices.DeleteFunc(mcp.anyMembers(), lacks("command", "url"))) == 0 {
		return nil // a setting may have a "type" or be "enabled" too
	}
	return slices.DeleteFunc(mcp.anyMembers(), lacks("command", "url", "type", "enabled"))
}

var (
	geminiVariable   = regexp.MustCompile(`\$[A-Za-z_]\w*`)
	opencodeVariable = regexp.MustCompile(`\{(env|file):[^{}]+\}`)
)

// expandDialect replaces the variables that only the file's dialect has.
func (v value) expandDialect(s string) string {
	switch v.file.dialect {
	case gemini:
		return geminiVariable.ReplaceAllStringFunc(s, func(ref string) string {
			// Gemini CLI leaves an unset one alone, and passwords rely on that. One in
			// capitals was surely meant as a variable.
			if _, set := v.file.LookupEnv(ref[1:]); !set && ref != strings.ToUpper(ref) {
				return ref
			}
			return v.variable("env:" + ref[1:])
		})
	case opencode:
		return opencodeVariable.ReplaceAllStringFunc(s, func(ref string) string {
			ref = ref[1 : len(ref)-1]
			path, isFile := strings.CutPrefix(ref, "file:")
			if !isFile {
				return v.variable(ref)
			}
			text, err := readSource(v.resolve(path, v.file.dir))
			if err != nil {
				v.failServer("%w", err)
				return ""
			}
			return strings.TrimSpace(string(text.data))
		})
	}
	return s
}

// pluginRoot returns the folder of the Claude Code plugin that the file belongs
// to. A plugin need not have a manifest.
func (f *reader) pluginRoot() string {
	for dir := f.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".claude-plugin", "plugin.json")); err == nil {
			return dir
		}
	}
	if root, ok := f.LookupEnv("CLAUDE_PLUGIN_ROOT"); ok {
		return root
	}
	return strings.TrimSuffix(f.dir, string(filepath.Separator)+".claude-plugin")
}
