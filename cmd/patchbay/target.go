package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// A target is the servers that a command line names: those of a config file, one
// after "--", or both.
type target struct {
	app    *app
	config string

	inline                    []string // the words after "--"
	name, protocol, transport string
	env, headers              []string
}

// target gives cmd the flags that name servers, and lets it take from least to
// most arguments of its own; a negative most is no bound. body gets only those.
func (a *app) target(cmd *cobra.Command, least, most int, body func(ctx context.Context, t *target, args []string) error) *cobra.Command {
	t := &target{app: a}
	flags := cmd.Flags()
	flags.StringVarP(&t.config, "config", "c", "", "the config `file` (default $PATCHBAY_CONFIG)")
	flags.StringVar(&t.protocol, "protocol", "", "speak this `revision` to every server, instead of detecting it")
	flags.StringVar(&t.name, "name", "server", "the `name` of the server after --")
	flags.StringArrayVar(&t.env, "env", nil, "a variable for the command after --, as `NAME=VALUE`, or NAME to pass on yours")
	flags.StringArrayVar(&t.headers, "header", nil, "a header for the URL after --, as `'Name: value'`")
	flags.StringVar(&t.transport, "transport", "", "`http|sse` for the URL after --, instead of detecting it")
	a.traceFlag(cmd)
	_ = cmd.MarkFlagFilename("config", "json", "jsonc", "toml") // fails only for an unknown flag
	revisions := []string{mcp.Protocol20241105, mcp.Protocol20250326, mcp.Protocol20250618, mcp.Protocol20251125, mcp.Protocol20260728}
	_ = cmd.RegisterFlagCompletionFunc("protocol", cobra.FixedCompletions(revisions, cobra.ShellCompDirectiveNoFileComp)) // likewise
	cmd.Use += " [-- COMMAND [ARG...] | -- URL]"
	cmd.DisableFlagsInUseLine = true

	own := func(args []string) []string {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, t.inline = args[:dash], args[dash:]
		}
		return args
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch args = own(args); {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("too many arguments: %s", cmd.UseLine())
		case cmd.ArgsLenAtDash() >= 0 && len(t.inline) == 0:
			return errors.New(`a command or a URL must follow "--"`)
		case t.protocol != "" && !slices.Contains(revisions, t.protocol):
			return fmt.Errorf("--protocol is one of %s", strings.Join(revisions, ", "))
		}
		for _, flag := range []string{"name", "env", "header", "transport"} {
			if flags.Changed(flag) && len(t.inline) == 0 {
				return fmt.Errorf(`--%s is for a server given after "--"`, flag)
			}
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error { return body(cmd.Context(), t, own(args)) }
	return cmd
}

// options returns the options for a host of the target's servers.
func (t *target) options() (opts host.Options, err error) {
	if len(t.inline) == 0 {
		if t.config = cmp.Or(t.config, os.Getenv("PATCHBAY_CONFIG")); t.config == "" {
			return opts, usageError(`no servers: give --config FILE, or a command or URL after "--"`)
		}
	}
	if t.config != "" {
		if opts, err = host.LoadConfig(t.config, nil); err != nil {
			return opts, usageError("%w", err)
		}
	}
	if len(t.inline) > 0 {
		server, err := t.inlineServer()
		if err != nil {
			return opts, err
		}
		opts.Servers = append(opts.Servers, server)
	}
	for i := range opts.Servers {
		opts.Servers[i].Protocol = cmp.Or(t.protocol, opts.Servers[i].Protocol)
	}
	opts.Info = mcp.Implementation{Name: "patchbay", Version: version()}
	if opts.Logger = t.app.logger(); t.app.trace {
		t.app.tracer.watch(&opts)
	}
	remembers := func(s host.Server) bool { return s.URL != "" || s.Supervision.Lazy || opts.Supervision.Lazy }
	if opts.StoreDir == "" && slices.ContainsFunc(opts.Servers, remembers) {
		if dir, err := store.OpenUserDir(); err != nil {
			t.app.note("patchbay: logins will not be kept: %v", err)
		} else {
			opts.Store = dir
		}
	}
	return opts, nil
}

func (t *target) inlineServer() (host.Server, error) {
	s := host.Server{Name: t.name, Env: map[string]string{}, Header: http.Header{}, Transport: client.Transport(t.transport)}
	first := strings.ToLower(t.inline[0])
	isURL := strings.HasPrefix(first, "http://") || strings.HasPrefix(first, "https://")
	switch {
	case !isURL && (len(t.headers) > 0 || t.transport != ""):
		return s, usageError("--header and --transport are for a URL, not a command")
	case !isURL:
		s.Command, s.Args = t.inline[0], t.inline[1:]
	case len(t.inline) > 1:
		return s, usageError(`nothing may follow the URL: put flags and arguments before "--"`)
	case len(t.env) > 0:
		return s, usageError("--env is for a command, not a URL")
	case s.Transport != "" && s.Transport != client.StreamableHTTP && s.Transport != client.SSE:
		return s, usageError("--transport is http or sse")
	default:
		s.URL = t.inline[0]
	}
	for _, pair := range t.env {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			if value, ok = os.LookupEnv(name); !ok {
				return s, usageError("--env: the environment variable %s is not set", name)
			}
		}
		s.Env[name] = value
	}
	for _, line := range t.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return s, usageError("--header takes 'Name: value'")
		}
		s.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return s, nil
}

// A connection is a Session with the Host that owns it.
type connection struct {
	*session.Session
	host *host.Host
}

// Close returns when every server has stopped.
func (c *connection) Close() { c.host.Close() }

func connect(ctx context.Context, opts host.Options) (*connection, error) {
	h, err := host.New(opts)
	if err != nil {
		return nil, usageError("%w", err)
	}
	s, err := h.Connect(ctx, nil)
	if err != nil {
		h.Close()
		return nil, err
	}
	return &connection{s, h}, nil
}

// connect starts the target's servers, after each of adjust has had its say.
func (t *target) connect(ctx context.Context, adjust ...func(*host.Options)) (*connection, error) {
	opts, err := t.options()
	if err != nil {
		return nil, err
	}
	for _, f := range adjust {
		f(&opts)
	}
	if opts.Logger == nil { // a lost audit record must not go unnoticed
		opts.Logger = slog.New(slog.NewTextHandler(t.app.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	}
	return connect(ctx, opts)
}

// only spares a command that needs one server the wait for the others, except
// for required ones. It does nothing if no server has that name.
func only(server string) func(*host.Options) {
	return func(opts *host.Options) {
		if slices.ContainsFunc(opts.Servers, func(s host.Server) bool { return s.Name == server && !s.Disabled }) {
			opts.Servers = slices.DeleteFunc(opts.Servers, func(s host.Server) bool { return s.Name != server && !s.Required })
		}
	}
}

// serverOf returns the server in a qualified name, or "".
func serverOf(name string) string {
	return name[:max(strings.IndexByte(name, ':'), 0)]
}

// startAll makes every server start, so that what is seen is not a memory.
func startAll(opts *host.Options) {
	opts.Supervision.Lazy = false
	for i := range opts.Servers {
		opts.Servers[i].Supervision.Lazy = false
	}
}

// reportTrouble tells of the servers that are down or misbehaved. A listing
// stands without them, so it is an error only if none is up.
func (a *app) reportTrouble(c *connection) error {
	statuses, down := c.Status(), 0
	for _, s := range statuses {
		if !isUp(s) {
			down++
			a.note("patchbay: %v", troubleOf(s))
		}
		for _, problem := range s.Problems {
			a.note("patchbay: %s: %v", s.Name, problem)
		}
	}
	if down > 0 && down == len(statuses) {
		return &exitError{code: exitProtocol}
	}
	return nil
}

func isUp(s session.Status) bool { return s.State == session.Ready || s.State == session.Idle }

// troubleOf says why a server is not up, once connecting is over.
func troubleOf(s session.Status) error {
	switch {
	case s.Err == nil && s.State == session.Connecting:
		return fmt.Errorf("server %q is still starting: %w", s.Name, context.DeadlineExceeded)
	case s.Err == nil:
		return fmt.Errorf("server %q is %s", s.Name, s.State)
	case strings.Contains(s.Err.Error(), fmt.Sprintf("%q", s.Name)):
		return s.Err
	}
	return fmt.Errorf("server %q: %w", s.Name, s.Err)
}

// qualify lets a person leave the server out of a name that only one server has.
func qualify(name string, qualified []string) (string, error) {
	if slices.Contains(qualified, name) {
		return name, nil
	}
	matches := slices.DeleteFunc(qualified, func(q string) bool { return q != serverOf(q)+":"+name })
	switch len(matches) {
	case 0:
		return name, nil
	case 1:
		return matches[0], nil
	}
	return "", usageError("%q is ambiguous: write one of %s", name, strings.Join(matches, ", "))
}
