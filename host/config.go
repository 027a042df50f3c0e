package host

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ConfigOptions says what the variables in a config file stand for.
type ConfigOptions struct {
	// Workspace is ${workspaceFolder}, and selects the project in Claude Code's
	// file. The default is the folder that the file belongs to, or the working
	// directory if the file holds a user's global settings.
	Workspace string
	// LookupEnv looks up a variable. The default is [os.LookupEnv].
	LookupEnv func(name string) (value string, ok bool)
	// Input, if set, is asked once for each ${input:ID} that an enabled server
	// uses and the variable PATCHBAY_INPUT_ID does not give. Without it, the
	// input's default is taken. An error fails the servers that use the input.
	Input func(ConfigInput) (string, error)
}

// A ConfigInput is a value that a VS Code file leaves to be asked for.
type ConfigInput struct {
	ID          string
	Description string
	Default     string
	Choices     []string // if it is one of a list
	Password    bool     // do not show what is typed
}

// LoadConfig reads the servers and settings of a config file, for [New] or
// [Host.Apply]. It takes the files of Claude Desktop, Claude Code, Cursor and
// VS Code as they are; docs/config.md lists every key. opts may be nil.
//
// The error holds a [*ConfigError] for each mistake in the file. What keeps just
// one server from running here, such as an unset variable, is no error: it goes
// into that server's Err.
func LoadConfig(path string, opts *ConfigOptions) (Options, error) {
	text, err := readConfigText(path)
	if err != nil {
		return Options{}, err
	}
	return loadConfigText(text, opts)
}

// maxConfigMistakes is how many mistakes one error reports.
const maxConfigMistakes = 20

// A configFile is the state of one reading.
type configFile struct {
	ConfigOptions
	text      *configText
	dir       string // of the file
	serverDir string // where servers run unless they say otherwise
	inputs    map[string]ConfigInput
	answers   map[string]configAnswer
	mistakes  []error
}

func loadConfigText(text *configText, opts *ConfigOptions) (Options, error) {
	root, err := text.parse()
	if err != nil {
		return Options{}, err
	}
	f := &configFile{text: text, inputs: map[string]ConfigInput{}, answers: map[string]configAnswer{}}
	if opts != nil {
		f.ConfigOptions = *opts
	}
	if f.LookupEnv == nil {
		f.LookupEnv = os.LookupEnv
	}
	if err := f.locate(); err != nil {
		return Options{}, err
	}
	loaded := f.read(configValue{file: f, json: root})
	if len(f.mistakes) > 0 {
		return Options{}, errors.Join(f.mistakes...)
	}
	return loaded, nil
}

// locate settles the directories that relative paths start from.
func (f *configFile) locate() error {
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

func (f *configFile) read(root configValue) Options {
	var opts Options
	var sections []configValue
	var project *configValue
	hasProjects := false
	section := func(v configValue) { sections = append(sections, v) }

	keys := hostKeys(&opts)
	guarded := append(restrictingKeys(), "policy", "limits", "supervision", "audit", "egressGuard")
	for _, name := range []string{"mcpServers", "servers", "mcp.servers", "context_servers"} {
		keys[name] = section
	}
	keys["inputs"], keys["mcp.inputs"] = f.readInputs, f.readInputs
	keys["projects"] = func(v configValue) { project, hasProjects = f.findProject(v), true }
	nested := func(v configValue) {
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
		var local []configValue
		project.tolerant(configKeys{
			"mcpServers":         func(v configValue) { local = serverEntries([]configValue{v}) },
			"disabledMcpServers": assign(&switchedOff, configValue.literals),
		}, nil)
		entries = append(slices.DeleteFunc(entries, func(e configValue) bool {
			return slices.ContainsFunc(local, func(l configValue) bool { return l.key == e.key })
		}), local...)
	}
	for _, e := range entries {
		if slices.Contains(switchedOff, e.key) {
			opts.Servers = append(opts.Servers, Server{Name: e.key, Disabled: true})
		} else {
			opts.Servers = append(opts.Servers, readServer(e))
		}
	}
	return opts
}

// isServerMap reports whether root is nothing but servers by name, as in the
// file of a Claude Code plugin.
func isServerMap(root configValue, known configKeys) bool {
	members := root.members()
	return len(members) > 0 && !slices.ContainsFunc(members, func(m configValue) bool {
		return known[m.key] != nil || m.member("command").kind() != '"' && m.member("url").kind() != '"' && m.member("rest").kind() != '{'
	})
}

// serverEntries returns the entries of sections, each with its server's name as its key.
func serverEntries(sections []configValue) []configValue {
	var entries []configValue
	seen := map[string]bool{}
	add := func(e configValue) {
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
func (f *configFile) findProject(projects configValue) *configValue {
	if projects.kind() != '{' {
		return nil
	}
	var nearest *configValue
	for _, p := range projects.members() {
		rel, err := filepath.Rel(filepath.FromSlash(p.key), f.Workspace)
		first, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
		if err == nil && first != ".." && (nearest == nil || len(p.key) > len(nearest.key)) {
			nearest = &p
		}
	}
	return nearest
}

func (f *configFile) readInputs(list configValue) {
	if list.kind() != '[' {
		return // some other program's key of that name
	}
	for _, v := range list.elements() {
		var in ConfigInput
		v.tolerant(configKeys{
			"id":          assign(&in.ID, configValue.literal),
			"description": assign(&in.Description, configValue.literal),
			"default":     assign(&in.Default, configValue.literal),
			"password":    assign(&in.Password, configValue.boolean),
			"options": func(options configValue) {
				for _, o := range options.elements() {
					in.Choices = append(in.Choices, cmp.Or(o.member("value"), o).literal())
				}
			},
		}, nil)
		f.inputs[in.ID] = in
	}
}
