package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// expand replaces the variables in s, which came from v. What it puts in is not
// looked at again. Text such as ${1} or ${x%y}, which is meant for a shell, stays.
func (v value) expand(s string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, "${")
		if !found {
			return out.String() + v.expandDialect(s)
		}
		if escaped, ok := strings.CutSuffix(before, "$"); ok {
			out.WriteString(v.expandDialect(escaped) + "${")
			s = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return out.String() + v.expandDialect(s)
		}
		out.WriteString(v.expandDialect(before) + v.variable(rest[:end]))
		s = rest[end+1:]
	}
}

// closingBrace returns the index of the brace that ends a variable, or -1.
func closingBrace(s string) int {
	const maxNesting = 8
	depth := 0
	for i := 0; i < len(s) && depth < maxNesting; i++ {
		switch {
		case s[i] == '{':
			depth++
		case s[i] == '}' && depth == 0:
			return i
		case s[i] == '}':
			depth--
		}
	}
	return -1
}

// variable returns the value of ${ref}.
func (v value) variable(ref string) string {
	f := v.file
	name, fallback, hasFallback := strings.Cut(ref, ":-")
	var value string
	var err error
	switch source, id, prefixed := strings.Cut(name, ":"); {
	case source == "workspaceFolder", name == "workspaceRoot", name == "cwd", name == "workspacePath":
		value = f.Workspace
	case name == "workspaceFolderBasename":
		value = filepath.Base(f.Workspace)
	case name == "CLAUDE_PLUGIN_ROOT":
		value = f.pluginRoot()
	case name == "CLAUDE_PROJECT_DIR":
		if value, _ = f.LookupEnv(name); value == "" {
			value = f.Workspace
		}
	case name == "extensionPath":
		value = f.dir
	case name == "userHome":
		value, err = os.UserHomeDir()
	case name == "pathSeparator", name == "/":
		value = string(filepath.Separator)
	case prefixed && source == "input":
		value, err = f.input(id)
	case prefixed && (source == "env" || source == "localEnv"):
		value, err = f.env(id)
	case prefixed && (source == "config" || source == "command"):
		err = fmt.Errorf("only VS Code can fill in ${%s}", name)
	case strings.HasPrefix(name, "user_config."):
		err = fmt.Errorf("only the host that installed this plugin can fill in ${%s}: write its value, or a variable, in its place", name)
	case isVariableName(name):
		value, err = f.env(name)
	default:
		return "${" + ref + "}"
	}
	if hasFallback && value == "" {
		return v.expand(fallback)
	}
	if err != nil {
		v.failServer("%w", err)
	}
	return value
}

func isVariableName(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, outsideVariableName)
}

func outsideVariableName(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (f *reader) env(name string) (string, error) {
	value, ok := f.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

type answer struct {
	value string
	err   error
}

func (f *reader) input(id string) (string, error) {
	variable := "PATCHBAY_INPUT_" + strings.Map(func(r rune) rune {
		if outsideVariableName(r) {
			return '_'
		}
		return unicode.ToUpper(r)
	}, id)
	if value, ok := f.LookupEnv(variable); ok {
		return value, nil
	}
	in := f.inputs[id]
	in.ID = id
	if f.Input == nil {
		if in.Default == "" {
			return "", fmt.Errorf("the input %q has no value: set the environment variable %s", id, variable)
		}
		return in.Default, nil
	}
	a, asked := f.answers[id]
	if !asked {
		if a.value, a.err = f.Input(in); a.err != nil {
			a = answer{err: fmt.Errorf("the input %q: %w", id, a.err)}
		}
		f.answers[id] = a
	}
	return a.value, a.err
}

// expandHome replaces a leading ~, as a shell would.
func (v value) expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path
	}
	return v.variable("userHome") + path[1:]
}

// resolve makes a path absolute that v gave.
func (v value) resolve(path, base string) string {
	path = v.expandHome(path)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// ownPath reads a path in one of our own keys, which starts at the file.
func (v value) ownPath() string { return v.resolve(v.name(), v.file.dir) }

// workspacePath reads a path in a key that editors define, which starts at the workspace.
func (v value) workspacePath() string { return v.resolve(v.name(), v.file.Workspace) }
