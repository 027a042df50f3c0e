package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxMistakes is how many mistakes one error reports.
const maxMistakes = 20

// A reader is the state of one reading.
type reader struct {
	Options
	text      *source
	dir       string // of the file
	serverDir string // where servers run unless they say otherwise
	inputs    map[string]Input
	answers   map[string]answer
	mistakes  []error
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
	if inEditorFolder {
		owner = filepath.Dir(f.dir)
	}
	home, _ := os.UserHomeDir()
	global := owner == home || filepath.Base(path) == ".claude.json" || filepath.Base(f.dir) == "User"
	if f.Workspace == "" && !global {
		f.Workspace = owner
	}
	if f.Workspace, err = filepath.Abs(f.Workspace); inEditorFolder {
		f.serverDir = f.Workspace // as those editors do
	}
	return err
}

func (f *reader) read(root value) File {
	var opts File
	var sections []value
	var project *value
	hasProjects := false
	section := func(v value) { sections = append(sections, v) }

	keys := hostKeys(&opts)
	guarded := append(restrictingKeys(), "policy", "limits", "supervision", "audit", "egressGuard")
	for _, name := range []string{"mcpServers", "servers", "mcp.servers", "context_servers"} {
		keys[name] = section
	}
	keys["inputs"], keys["mcp.inputs"] = f.readInputs, f.readInputs
	keys["projects"] = func(v value) { project, hasProjects = f.findProject(v), true }
	nested := func(v value) {
		if v.kind() == '{' {
			v.tolerant(keys, guarded)
		}
	}
	// VS Code's settings, workspace and dev container files.
	keys["mcp"], keys["settings"], keys["customizations"], keys["vscode"] = nested, nested, nested, nested
	if root.kind() == '{' && isServerMap(root, keys) {
		section(root)
	} else if root.tolerant(keys, guarded); len(sections) == 0 && !hasProjects && len(f.mistakes) == 0 {
		root.fail(`there is no "mcpServers" or "servers" section`)
	}

	entries := serverEntries(sections)
	var switchedOff []string
	if project != nil {
		var local []value
		project.tolerant(table{
			"mcpServers":         func(v value) { local = serverEntries([]value{v}) },
			"disabledMcpServers": assign(&switchedOff, value.literals),
		}, nil)
		entries = append(slices.DeleteFunc(entries, func(e value) bool {
			return slices.ContainsFunc(local, func(l value) bool { return l.key == e.key })
		}), local...)
	}
	for _, e := range entries {
		if slices.Contains(switchedOff, e.key) {
			opts.Servers = append(opts.Servers, disabled(e.key))
		} else {
			opts.Servers = append(opts.Servers, readServer(e))
		}
	}
	return opts
}

// isServerMap reports whether root is nothing but servers by name, as in the
// file of a Claude Code plugin.
func isServerMap(root value, known table) bool {
	members := root.members()
	return len(members) > 0 && !slices.ContainsFunc(members, func(m value) bool {
		return known[m.key] != nil || m.member("command").kind() != '"' && m.member("url").kind() != '"' && m.member("rest").kind() != '{'
	})
}

// serverEntries returns the entries of sections, each with its server's name as its key.
func serverEntries(sections []value) []value {
	var entries []value
	seen := map[string]bool{}
	add := func(e value) {
		if seen[e.key] {
			e.fail("this server is defined twice")
		}
		seen[e.key] = true
		entries = append(entries, e)
	}
	for _, section := range sections {
		if section.kind() == '[' {
			for _, e := range section.elements() {
				if name := e.member("name"); name.kind() != '"' {
					e.fail(`a server in a list must be an object with a "name"`)
				} else {
					e.key = name.literal()
					add(e)
				}
			}
			continue
		}
		for _, e := range section.members() {
			if e.kind() == '{' || e.kind() != 'n' && !isCommentKey(e.key) {
				add(e)
			}
		}
	}
	return entries
}

// findProject returns the section of Claude Code's file for the workspace, or
// else for the nearest folder above it.
func (f *reader) findProject(projects value) *value {
	if projects.kind() != '{' {
		return nil
	}
	var nearest *value
	for _, p := range projects.members() {
		rel, err := filepath.Rel(filepath.FromSlash(p.key), f.Workspace)
		first, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
		if err == nil && first != ".." && (nearest == nil || len(p.key) > len(nearest.key)) {
			nearest = &p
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
