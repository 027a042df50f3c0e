package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/cmd/patchbay/internal/gateway"
)

const (
	tokenVariable    = "PATCHBAY_TOKEN"
	stateKeyVariable = "PATCHBAY_STATE_KEY"
	minStateKey      = 32
)

// serving is the flags of the serve command.
type serving struct {
	address, tokenFile, stateKeyFile string
	opts                             gateway.Options
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [--http ADDRESS]",
		Short: "Serve all the servers as one, under the config's policy",
		Long: `Serve all the servers as one MCP server, for clients of any revision: on standard input and
output, or with --http at /mcp, with a health check at /healthz. Tools and prompts go by
their aliases, such as fs__read. SIGTERM lets the calls under way finish.

An address other than loopback needs bearer tokens, from $` + tokenVariable + ` or --token-file.
Replicas need the same secret in $` + stateKeyVariable + ` or --state-key-file.`,
		Example: `  patchbay serve --config mcp.json
  patchbay serve --config mcp.json --http 127.0.0.1:8080 --token-file tokens.txt`,
	}
	s := &serving{opts: gateway.Options{Limits: gateway.DefaultLimits()}}
	flags, limits := cmd.Flags(), &s.opts.Limits
	flags.StringVar(&s.address, "http", "", "serve HTTP at this `host:port`, instead of standard input and output")
	flags.StringVar(&s.tokenFile, "token-file", "", "a `file` of bearer tokens, one on each line (default $"+tokenVariable+")")
	flags.StringVar(&s.stateKeyFile, "state-key-file", "", "a `file` with the secret that replicas share (default $"+stateKeyVariable+")")
	flags.BoolVar(&s.opts.Unprefixed, "unprefixed", false, "serve the tools and prompts of the only server under their own names")
	flags.StringArrayVar(&s.opts.AllowedHosts, "allow-host", nil, "a `name` under which clients reach the gateway, such as that of a proxy")
	flags.StringArrayVar(&s.opts.AllowedOrigins, "allow-origin", nil, "an `origin` whose web pages may call the gateway")
	flags.IntVar(&limits.Requests, "max-requests", limits.Requests, "requests under way at once")
	flags.IntVar(&limits.MessageBytes, "max-message-bytes", limits.MessageBytes, "the size of a message from or to a client")
	flags.IntVar(&limits.Parked, "max-waiting", limits.Parked, "calls kept in memory while their clients answer a question")
	flags.DurationVar(&limits.Call, "timeout", 0, "the most time for a call, whatever the config allows")
	flags.DurationVar(&limits.Input, "input-timeout", limits.Input, "the time for a client to answer a question")
	flags.DurationVar(&limits.Start, "start-wait", limits.Start, "the wait for slow servers before serving without them, if none is required")
	flags.DurationVar(&limits.Drain, "drain", limits.Drain, "the time for calls to finish after SIGTERM")
	return a.target(cmd, 0, 0, func(ctx context.Context, t *target, _ []string) error {
		for _, name := range []string{"max-requests", "max-message-bytes", "max-waiting", "timeout", "input-timeout", "start-wait", "drain"} {
			value := flags.Lookup(name).Value.String()
			if flags.Changed(name) && (value == "0" || value == "0s" || value[0] == '-') {
				return usageError("--%s must be positive", name)
			}
		}
		for _, name := range []string{"token-file", "allow-host", "allow-origin"} {
			if flags.Changed(name) && s.address == "" {
				return usageError("--%s needs --http", name)
			}
		}
		if flags.Changed("http") && s.address == "" {
			return usageError("--http takes host:port")
		}
		return a.serve(ctx, t, s)
	})
}

func (a *app) serve(ctx context.Context, t *target, s *serving) error {
	config, err := t.options()
	if err != nil {
		return err
	}
	if err := s.readSecrets(); err != nil {
		return err
	}
	s.opts.Solo = s.address == ""
	if s.opts.Logger = config.Logger; s.opts.Logger == nil {
		s.opts.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	g, err := gateway.New(config, s.opts)
	if err != nil {
		return usageError("%w", err)
	}
	defer g.Close()
	serve := g.ServeStdio
	if !s.opts.Solo {
		listener, err := s.listen()
		if err != nil {
			return err
		}
		defer listener.Close()
		serve = func(ctx context.Context) error {
			a.note("patchbay: serving http://%s/mcp", listener.Addr())
			return g.Serve(ctx, listener)
		}
	}
	if err := g.Start(ctx); err != nil {
		return err
	}
	if err = serve(ctx); err != nil && ctx.Err() != nil {
		a.note("patchbay: %v", err)
		return &exitError{code: exitCanceled}
	}
	return err
}

// listen binds the very address that it has checked.
func (s *serving) listen() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", s.address)
	if err != nil {
		return nil, usageError("--http takes host:port: %w", err)
	}
	if !address.IP.IsLoopback() && len(s.opts.Tokens) == 0 {
		return nil, usageError("%s is not a loopback address, so clients need a bearer token: set $%s, or give --token-file", s.address, tokenVariable)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, usageError("%w", err)
	}
	return listener, nil
}

func (s *serving) readSecrets() error {
	key, given, err := takeSecret(s.stateKeyFile, stateKeyVariable)
	switch {
	case err != nil:
		return err
	case given && len(key) < minStateKey:
		return usageError("the state key needs at least %d bytes: make one with `openssl rand -hex 32`", minStateKey)
	case given:
		s.opts.StateKey = []byte(key)
	}
	tokens, given, err := takeSecret(s.tokenFile, tokenVariable)
	if err != nil || s.address == "" {
		return err
	}
	for line := range strings.Lines(tokens) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' }):
			return usageError("a bearer token is one word of printable ASCII, without \"Bearer\" before it")
		default:
			s.opts.Tokens = append(s.opts.Tokens, line)
		}
	}
	// A secret that failed to be mounted must not leave the gateway open.
	if given && len(s.opts.Tokens) == 0 {
		return usageError("$%s or --token-file is given, but holds no token", tokenVariable)
	}
	return nil
}

// takeSecret reads a file if one is named, and else a variable. It removes the
// variable, so that not even a server that inherits the environment gets it.
func takeSecret(file, variable string) (secret string, given bool, err error) {
	secret, given = os.LookupEnv(variable)
	if err := os.Unsetenv(variable); err != nil {
		return "", false, err
	}
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", false, usageError("%w", err)
		}
		secret, given = strings.TrimPrefix(string(data), "\ufeff"), true
	}
	return strings.TrimSpace(secret), given, nil
}
