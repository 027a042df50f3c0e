package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/cmd/patchbay/internal/probe"
	"github.com/patchbay/patchbay/internal/loopback"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/termtext"
)

const defaultProbeTimeout = time.Minute

type probeFlags struct {
	tokenFile, tokenVariable, lock, arguments string
	transports, protocols                     []string
	timeout                                   time.Duration
	allowHTTP                                 bool
	opts                                      probe.Options
}

func (a *app) probeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe URL",
		Short: "Check a deployed endpoint: its guard, its tools and one call",
		Long: `Check over each HTTP transport that a caller with no token or a wrong one is refused, that the
right one gets in, that the tools are the pinned ones, and that a read-only call succeeds.
An endpoint that is not serving yet is tried again until the deadline.

Exit codes: 0 all is well, 1 a check failed, 3 still not serving at the deadline.`,
		Example: `  patchbay probe https://mcp.example/mcp --token-file token.txt --lock patchbay.lock --call crm__whoami
  patchbay probe https://crm.example/mcp --token-env CRM_TOKEN --transport http --timeout 5m`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.probe(cmd.Context(), args[0], f) },
	}
	a.traceFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.tokenFile, "token-file", "", "the `file` with the bearer token; of several, the first is used")
	flags.StringVar(&f.tokenVariable, "token-env", tokenVariable, "the `variable` with the bearer token")
	flags.StringVar(&f.lock, "lock", "", "the lock `file` from \"patchbay pin\" that the tools must match")
	flags.StringVar(&f.opts.Tool, "call", "", "a read-only `tool` to call")
	flags.StringVar(&f.arguments, "args", "", "its arguments, as `JSON`, @FILE or -")
	flags.BoolVar(&f.opts.Harmless, "harmless", false, "call the tool even if the server does not mark it read-only")
	flags.StringSliceVar(&f.transports, "transport", []string{string(client.StreamableHTTP), string(client.SSE)}, "the `transports` to check")
	flags.StringSliceVar(&f.protocols, "protocol", nil, "check the http transport in each of these `revisions`, instead of detecting one")
	flags.DurationVar(&f.timeout, "timeout", defaultProbeTimeout, "the `time` for everything")
	flags.BoolVar(&f.allowHTTP, "allow-http", false, "send the token without TLS to a host other than loopback")
	cmd.MarkFlagsMutuallyExclusive("token-file", "token-env")
	return cmd
}

func (a *app) probe(ctx context.Context, address string, f probeFlags) error {
	opts, err := a.probeOptions(ctx, address, f)
	if err != nil {
		return usageError("%w", err)
	}
	var told probe.Check
	opts.OnRetry = func(c probe.Check) {
		if c != told {
			a.note("patchbay: not serving yet: %s", termtext.Line(c.Detail))
		}
		told = c
	}
	limited, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	checks := probe.Run(limited, opts)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	verdict := probe.Verdict(checks)
	if err := a.printChecks(verdict, checks); err != nil {
		return err
	}
	switch verdict {
	case probe.OK:
		return nil
	case probe.NotServing:
		return fmt.Errorf("the endpoint is not serving after %v (--timeout)", f.timeout)
	case probe.Open:
		return failure("the endpoint is open to callers without the token")
	case probe.Refused:
		return failure("the endpoint refused the token")
	}
	if len(f.transports) > 1 {
		return failure("a check failed; if the endpoint has only one transport, name it with --transport")
	}
	return failure("a check failed")
}

func (a *app) probeOptions(ctx context.Context, address string, f probeFlags) (opts probe.Options, err error) {
	opts = f.opts
	opts.URL, opts.Info = address, mcp.Implementation{Name: "patchbay", Version: version()}
	opts.Logger = a.logger()
	switch u, err := url.Parse(address); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return opts, errors.New("the endpoint must be an http or https URL")
	case u.User != nil:
		return opts, errors.New("the URL must not hold credentials: they would go with the requests that are meant to have none")
	case u.Scheme == "http" && !f.allowHTTP && !loopback.IsHost(u.Hostname()):
		return opts, errors.New("the token would travel unencrypted: use https, or give --allow-http")
	case f.timeout <= 0:
		return opts, errors.New("--timeout must be above zero")
	case opts.Tool == "" && (f.arguments != "" || opts.Harmless):
		return opts, errors.New("--args and --harmless are for the tool that --call names")
	}
	if opts.Routes, err = f.routes(); err != nil {
		return opts, err
	}
	if opts.Token, err = f.token(); err != nil {
		return opts, err
	}
	if f.lock != "" {
		if opts.Lock, err = session.ReadPins(f.lock); err != nil {
			return opts, err
		}
	}
	opts.Arguments, err = a.readArguments(ctx, []string{f.arguments})
	return opts, err
}

func (f probeFlags) routes() (routes []probe.Route, err error) {
	for _, name := range f.transports {
		transport, protocols := client.Transport(name), []string{""}
		if transport != client.StreamableHTTP && transport != client.SSE {
			return nil, errors.New("--transport is http, sse or both")
		}
		if transport == client.StreamableHTTP && len(f.protocols) > 0 {
			protocols = f.protocols
		}
		for _, protocol := range protocols {
			if protocol != "" && revision.Find(protocol) == nil {
				return nil, fmt.Errorf("--protocol is one of %s", strings.Join(revision.Versions(), ", "))
			}
			routes = append(routes, probe.Route{Transport: transport, Protocol: protocol})
		}
	}
	if routes == nil {
		return nil, errors.New("--transport names none")
	}
	return routes, nil
}

// token reads what "patchbay serve" does, so that one secret can serve both.
func (f probeFlags) token() (string, error) {
	text, _, err := takeSecret(f.tokenFile, f.tokenVariable)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return "", errors.New(`the token must be one word of printable ASCII, without "Bearer" before it`)
		}
		return line, nil
	}
	// The variable goes unnamed, in case the token itself was given as its name.
	return "", fmt.Errorf("there is no token: put it in $%s, in the variable that --token-env names, or in --token-file", tokenVariable)
}

func (a *app) printChecks(verdict probe.State, checks []probe.Check) error {
	if a.json {
		return a.printJSON(struct {
			Verdict probe.State   `json:"verdict"`
			Checks  []probe.Check `json:"checks"`
		}{verdict, checks})
	}
	// Not a table, which would cut the details.
	var text strings.Builder
	for _, c := range checks {
		mark := "FAIL"
		if c.Passed {
			mark = "pass"
		} else if c.State == probe.Skipped {
			mark = "skip"
		}
		fmt.Fprintf(&text, "%s  %-4s %-10s  %-11s  %-11s  %s\n", mark, c.Transport, c.Protocol, c.Name, c.State, termtext.Line(c.Detail))
	}
	return a.printText(text.String())
}
