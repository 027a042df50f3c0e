package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/patchbay/patchbay/gateway"
)

// serving is one run of the serve command.
type serving struct {
	app    *app
	target *target
	opts   gateway.Options
	oidc   gateway.OIDC

	address        string
	timeout, drain time.Duration
	files          secretFiles
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [--http ADDRESS]",
		Short: "Serve all the servers as one, under the config's policy",
		Long: `Serve all the servers as one MCP server, for clients of any revision: on standard input and
output, or with --http at /mcp, with a health check at /healthz. Tools and prompts go by
their aliases, such as fs__read. SIGTERM lets the calls under way finish. SIGHUP reads the
config, the token file and the certificate again.

With --oidc-issuer, each user has their own processes and logins. Otherwise an address other
than loopback needs bearer tokens, from $` + tokenVariable + ` or --token-file.
Replicas need the same secret in $` + stateKeyVariable + ` or --state-key-file.`,
		Example: `  patchbay serve --config mcp.json
  patchbay serve --config mcp.json --http 127.0.0.1:8080 --token-file tokens.txt
  patchbay serve --config mcp.json --http :443 --tls-cert cert.pem --tls-key key.pem \
    --oidc-issuer https://id.example.com --oidc-audience https://mcp.example.com/mcp`,
	}
	s := &serving{app: a}
	flags := cmd.Flags()
	flags.StringVar(&s.address, "http", "", "serve HTTP at this `host:port`, instead of standard input and output")
	flags.StringVar(&s.files.stateKey, "state-key-file", "", "a `file` with the secret that replicas share (default $"+stateKeyVariable+")")
	flags.BoolVar(&s.opts.Unprefixed, "unprefixed", false, "serve the tools and prompts of the only server under their own names")
	flags.StringVar((*string)(&s.opts.Tools), "tools", string(gateway.AllTools), "offer `all|search|code`: every tool, a search for them, or scripts that call them")
	flags.BoolVar(&s.opts.ApprovalForms, "approval-forms", false, "put a call that needs approval to the client's user, instead of refusing it")
	web, limits := s.webFlags(), s.limitFlags()
	flags.AddFlagSet(web)
	flags.AddFlagSet(limits)
	return a.target(cmd, 0, 0, func(ctx context.Context, t *target, _ []string) (err error) {
		limits.VisitAll(func(f *pflag.Flag) {
			if value := f.Value.String(); f.Changed && (value == "0" || value == "0s" || value[0] == '-') {
				err = usageError("--%s must be positive", f.Name)
			}
		})
		web.VisitAll(func(f *pflag.Flag) {
			switch {
			case !f.Changed:
			case s.address == "":
				err = usageError("--%s needs --http", f.Name)
			case f.Value.String() == "" && f.Name != "token-file": // as from an unset variable, which must not leave the gateway open
				err = usageError("--%s is empty", f.Name)
			case strings.HasPrefix(f.Name, "oidc-") && (s.oidc.Issuer == "" || s.oidc.Audience == ""):
				err = usageError("OIDC needs both --oidc-issuer and --oidc-audience")
			case strings.HasPrefix(f.Name, "tls-") && (s.files.cert == "" || s.files.key == ""):
				err = usageError("TLS needs both --tls-cert and --tls-key")
			}
		})
		if flags.Changed("http") && s.address == "" {
			return usageError("--http takes host:port")
		}
		if s.target = t; err != nil {
			return err
		}
		return s.run(ctx)
	})
}

// webFlags are those that need --http.
func (s *serving) webFlags() *pflag.FlagSet {
	flags := new(pflag.FlagSet)
	flags.StringVar(&s.files.tokens, "token-file", "", "a `file` of bearer tokens, one on each line (default $"+tokenVariable+")")
	flags.StringArrayVar(&s.opts.AllowedHosts, "allow-host", nil, "a `name` under which clients reach the gateway, such as that of a proxy")
	flags.StringArrayVar(&s.opts.AllowedOrigins, "allow-origin", nil, "an `origin` whose web pages may call the gateway")
	flags.StringVar(&s.opts.URL, "public-url", "", "the `URL` at which clients reach /mcp (default the audience if that leads here, and else the address)")
	flags.StringVar(&s.files.cert, "tls-cert", "", "serve HTTPS with the certificates in this PEM `file`")
	flags.StringVar(&s.files.key, "tls-key", "", "the PEM `file` with the key of --tls-cert")
	flags.StringVar(&s.oidc.Issuer, "oidc-issuer", "", "take the tokens of the OpenID provider at this `URL`")
	flags.StringVar(&s.oidc.Audience, "oidc-audience", "", "the `audience` that those tokens must have")
	flags.StringArrayVar(&s.oidc.Scopes, "oidc-scope", nil, "a `scope` that every token must have")
	flags.StringVar(&s.oidc.UserClaim, "oidc-user-claim", "sub", "the `claim` that names a user")
	flags.StringVar(&s.oidc.GroupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists a user's groups")
	flags.StringVar(&s.oidc.ClientID, "oidc-client-id", "", "the gateway's own client `ID` at the provider, for login links (default the audience)")
	flags.StringVar(&s.files.clientSecret, "oidc-client-secret-file", "", "a `file` with that client's secret (default $"+clientSecretVariable+")")
	return flags
}

func (s *serving) limitFlags() *pflag.FlagSet {
	flags, l := new(pflag.FlagSet), &s.opts.Limits
	flags.IntVar(&l.Users, "max-users", 2048, "users whose servers are kept running; the one idle longest makes room")
	flags.IntVar(&l.Requests, "max-requests", 1024, "requests under way at once")
	flags.IntVar(&l.Streams, "max-streams", 4096, "long-lived HTTP streams")
	flags.IntVar(&l.Sessions, "max-sessions", 4096, "protocol sessions; the one idle longest makes room")
	flags.IntVar(&l.Parked, "max-waiting", 256, "calls kept in memory while their clients answer a question")
	flags.IntVar(&l.Tasks, "max-tasks", 256, "tasks kept for one user")
	flags.IntVar(&l.MessageBytes, "max-message-bytes", 64<<20, "the size of a message from or to a client")
	flags.IntVar(&l.ResponseBytes, "max-response-bytes", 0, "the responses that clients have yet to read, in all (default two messages, at least 128 MiB)")
	flags.DurationVar(&l.Idle, "session-idle", 30*time.Minute, "how long an unused protocol session is kept, and an unused user's servers")
	flags.DurationVar(&s.timeout, "timeout", 0, "the most time for a call, whatever the config allows")
	flags.DurationVar(&l.Input, "input-timeout", 10*time.Minute, "the time for a client to answer a question")
	flags.DurationVar(&l.Start, "start-wait", 15*time.Second, "the wait for slow servers before serving without them, if none is required")
	flags.DurationVar(&s.drain, "drain", 25*time.Second, "the time for calls to finish after SIGTERM")
	return flags
}
