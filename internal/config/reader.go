package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/mcp"
)

// maxMistakes is how many mistakes one error reports.
const maxMistakes = 20

// maxRuleVisits bounds a file's servers times the rules that stand outside their
// entries, since each server is held against each such rule.
const maxRuleVisits = 200_000

// A reader is the state of one reading.
type reader struct {
	Options
	text      *source
	dialect   dialect
	dir       string // of the file
	serverDir string // where servers run unless they say otherwise
	inputs    map[string]Input
	answers   map[string]answer
	mistakes  []error
	visits    int // counts the members and elements that have been looked at
}

func load(text *source, opts Options) (File, error) {
	root, err := text.parse()
	if err != nil {
		return File{}, err
	}
	f := &reader{Options: opts, text: text, inputs: map[string]Input{}, answers: map[string]answer{}}
	if f.LookupEnv == nil {
		f.LookupEnv = os.LookupEnv
	}
	if err := f.locate(); err != nil {
		return File{}, err
	}
	loaded := f.read(value{file: f, json: root})
	if len(f.mistakes) > 0 {
		return File{}, errors.Join(f.mistakes...)
	}
	return loaded, nil
}

// locate settles the directories that relative paths start from.
func (f *reader) locate() error {
	path, err := filepath.Abs(f.text.name)
	if err != nil {
		return err
	}
	f.dir = filepath.Dir(path)
	owner := f.dir
	inEditorFolder := slices.Contains([]string{".vscode", ".cursor", ".zed", ".devcontainer"}, filepath.Base(f.dir))
	if inEditorFolder || slices.Contains([]string{".gemini", ".qwen", ".codex", ".opencode"}, filepath.Base(f.dir)) {
		owner = filepath.Dir(f.dir)
	}
	home, _ := os.UserHomeDir()
	global := owner == home || filepath.Base(path) == ".claude.json" || filepath.Base(f.dir) == "User" ||
		f.dir == filepath.Join(home, ".config", "opencode")
	if f.Workspace == "" && !global {
		f.Workspace = owner
	}
	if f.Workspace, err = filepath.Abs(f.Workspace); inEditorFolder {
		f.serverDir = f.Workspace // as those editors do
	}
	return err
}

func (f *reader) read(root value) File {
	var file File
	var entries []value
	var project value
	found := false // a place for servers, if only an empty one
	section := func(v value) { entries, found = append(entries, sectionEntries(v)...), true }

	f.dialect = f.detectDialect(root)
	keys := hostKeys(&file)
	guarded := append(restrictingKeys(), "policy", "limits", "supervision", "audit", "egressGuard", "userPolicies")
	for _, name := range []string{"mcpServers", "servers", "mcp.servers", "context_servers", "mcp_servers", "amp.mcpServers"} {
		keys[name] = section
	}
	keys["inputs"], keys["mcp.inputs"] = f.readInputs, f.readInputs
	keys["projects"] = func(v value) { project, found = f.findProject(v), true }
	nested := func(v value) {
		if v.kind() == '{' {
			v.tolerant(keys, guarded)
		}
	}
	// VS Code's settings, workspace and dev container files.
	keys["settings"], keys["customizations"], keys["vscode"] = nested, nested, nested
	keys["mcp"] = func(v value) {
		direct := directEntries(v)
		entries, found = append(entries, direct...), found || f.dialect == opencode
		if len(direct) == 0 {
			nested(v)
		} else if servers := v.member("servers"); servers.kind() != 'n' && !slices.Contains(direct, servers) {
			section(servers)
		}
	}
	if root.kind() == '{' && isServerMap(root, keys) {
		section(root)
		root = value{file: f} // its keys are names, whatever they look like
	} else if root.tolerant(keys, guarded); !found && len(f.mistakes) == 0 {
		root.fail(`there is no "mcpServers" or "servers" section, nor Codex's "mcp_servers"`)
	}

	distinct(entries)
	if local := project.member("mcpServers"); local.kind() != 'n' {
		own := sectionEntries(local)
		names := distinct(own)
		entries = append(slices.DeleteFunc(entries, func(e value) bool { return names[e.key] }), own...)
	}
	most := f.visits + 4*len(f.text.data) + maxRuleVisits // with room for reading the entries themselves
	for _, e := range entries {
		if file.Servers = append(file.Servers, readServer(e, root, project)); f.visits > most {
			e.fail("%w", &mcp.LimitError{Limit: "a config's servers times its rules about them", Max: maxRuleVisits})
			break
		}
	}
	return file
}

// isServerMap reports whether root is nothing but servers by name, as in the
// file of a Claude Code plugin.
func isServerMap(root value, known table) bool {
	members := root.members()
	return len(members) > 0 && !slices.ContainsFunc(members, func(m value) bool {
		return known[m.key] != nil || m.member("command").kind() != '"' && m.member("url").kind() != '"' && m.member("rest").kind() != '{'
	})
}

// sectionEntries returns the entries of a section, each with its server's name as its key.
func sectionEntries(section value) []value {
	switch section.kind() {
	case '"':
		section.fail("this names another file: load that one")
		return nil
	case '[':
		var entries []value
		for _, e := range section.elements() {
			if name := e.member("name"); name.kind() != '"' {
				e.fail(`a server in a list must be an object with a "name"`)
			} else {
				e.key = name.literal()
				entries = append(entries, e)
			}
		}
		return entries
	}
	return slices.DeleteFunc(section.members(), func(e value) bool { return e.kind() == 'n' || e.kind() != '{' && isCommentKey(e.key) })
}

// distinct returns the names of entries, of which none may come twice.
func distinct(entries []value) map[string]bool {
	names := map[string]bool{}
	for _, e := range entries {
		if names[e.key] {
			e.fail("this server is defined twice")
		}
		names[e.key] = true
	}
	return names
}

// findProject returns the section of Claude Code's file for the workspace, or
// else for the nearest folder above it.
func (f *reader) findProject(projects value) (nearest value) {
	for _, p := range projects.anyMembers() {
		rel, err := filepath.Rel(filepath.FromSlash(p.key), f.Workspace)
		first, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
		if err == nil && first != ".." && len(p.key) > len(nearest.key) {
			nearest = p
		}
	}
	return nearest
}

func (f *reader) readInputs(list value) {
	if list.kind() != '[' {
		return // some other program's key of that name
	}
	for _, v := range list.elements() {
		var in Input
		v.tolerant(table{
			"id":          assign(&in.ID, value.literal),
			"description": assign(&in.Description, value.literal),
			"default":     assign(&in.Default, value.literal),
			"password":    assign(&in.Password, value.boolean),
			"options": func(options value) {
				for _, o := range options.elements() {
					in.Choices = append(in.Choices, cmp.Or(o.member("value"), o).literal())
				}
			},
		}, nil)
		f.inputs[in.ID] = in
	}
}
