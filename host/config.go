package host

import (
	"errors"

	"github.com/patchbay/patchbay/internal/config"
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
// [Host.Apply]. It takes the files of Claude Desktop, Claude Code, Cursor, VS Code,
// Zed, Gemini CLI, Codex and opencode as they are, and keeps their restrictions;
// docs/config.md lists every key. opts may be nil.
//
// The error holds a [*ConfigError] for each mistake in the file. What keeps just
// one server from running here, such as an unset variable, is no error: it goes
// into that server's Err.
func LoadConfig(path string, opts *ConfigOptions) (Options, error) {
	if opts == nil {
		opts = &ConfigOptions{}
	}
	reading := config.Options{Workspace: opts.Workspace, LookupEnv: opts.LookupEnv, Check: func(s config.Server) error {
		server := configServer(s)
		return server.validate()
	}}
	if opts.Input != nil {
		reading.Input = func(in config.Input) (string, error) { return opts.Input(ConfigInput(in)) }
	}
	f, err := config.Load(path, reading)
	if err != nil {
		return Options{}, configError(err)
	}
	loaded := Options{
		Limits: f.Limits, Supervision: f.Supervision, Policy: f.Policy, PinFile: f.PinFile, Audit: f.Audit, AuditFile: f.AuditFile,
		ToolBudget: f.ToolBudget, Roots: f.Roots, StoreDir: f.StoreDir, Guard: f.Guard,
	}
	for _, s := range f.Servers {
		loaded.Servers = append(loaded.Servers, configServer(s))
	}
	for _, p := range f.UserPolicies {
		loaded.UserPolicies = append(loaded.UserPolicies, UserPolicy(p))
	}
	return loaded, nil
}

func configServer(s config.Server) Server {
	e := s.Endpoint
	return Server{
		Name: s.Name, Command: e.Command, Args: e.Args, Env: e.Env, InheritEnv: e.InheritEnv, Dir: e.Dir,
		URL: e.URL, Transport: e.Transport, Header: e.Header, Auth: Auth(s.Auth), REST: s.REST,
		Disabled: s.Disabled, Required: s.Required, Shared: s.Shared, Trusted: s.Trusted, Policy: s.Policy, Roots: s.Roots,
		Protocol: s.Protocol, Limits: s.Limits, Rate: s.Rate, Supervision: s.Supervision, Err: configError(s.Err),
	}
}

// A ConfigError is a mistake at one place in a config file. It never quotes
// the value of a setting that might be a secret.
type ConfigError struct {
	File         string
	Line, Column int // from 1; the column counts characters
	Err          error
}

func (e *ConfigError) Error() string { return (*config.Error)(e).Error() }

func (e *ConfigError) Unwrap() error { return e.Err }

// configError gives the reader's mistakes their public type.
func configError(err error) error {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, one := range several.Unwrap() {
			errs = append(errs, configError(one))
		}
		return errors.Join(errs...)
	}
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		return (*ConfigError)(mistake)
	}
	return err
}
