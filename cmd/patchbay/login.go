package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/host"
)

type loginFlags struct{ noBrowser, logout bool }

func (a *app) loginCommand() *cobra.Command {
	var flags loginFlags
	cmd := a.target(&cobra.Command{
		Use:   "login [SERVER]",
		Short: "Log in to a server with OAuth",
		Long: `Log in to a server in your browser. The tokens are kept for the other commands, in the config's
storeDir, or $PATCHBAY_STORE, or patchbay/store in your user config directory.`,
		Example: `  patchbay login --config mcp.json crm
  patchbay login --no-browser -- https://crm.example/mcp`,
	}, 0, 1, func(ctx context.Context, t *target, args []string) error { return a.login(ctx, t, args, flags) })
	cmd.Flags().BoolVar(&flags.noBrowser, "no-browser", false, "only print the address to visit")
	cmd.Flags().BoolVar(&flags.logout, "logout", false, "forget the login instead")
	return cmd
}

func (a *app) login(ctx context.Context, t *target, args []string, flags loginFlags) error {
	opts, err := t.options()
	if err != nil {
		return err
	}
	server, err := loginServer(opts.Servers, args)
	if err != nil {
		return err
	}
	if opts.Store == nil && opts.StoreDir == "" {
		return usageError("there is nowhere to keep the login: set PATCHBAY_STORE to a directory")
	}
	h, err := host.New(opts)
	if err != nil {
		return usageError("%w", err)
	}
	defer h.Close()
	done := "Logged in to "
	if flags.logout {
		done, err = "Logged out of ", h.Logout(ctx, "", server)
	} else {
		err = h.Login(ctx, "", server, auth.Loopback(func(ctx context.Context, url string) error {
			a.note("To log in to %s, visit:\n%s", server, url)
			if !flags.noBrowser && isTerminal(a.stderr) {
				_ = auth.OpenBrowser(ctx, url) // the address is on the screen
			}
			return nil
		}))
	}
	switch {
	case errors.Is(err, auth.ErrLoginRequired):
		return failure("%w", err)
	case err != nil:
		return err
	case a.json:
		return a.printJSON(struct {
			Server   string `json:"server"`
			LoggedIn bool   `json:"loggedIn"`
		}{server, !flags.logout})
	}
	return a.printText(done + server + ".")
}

// loginServer returns the server that args names, or the only one that could be meant.
func loginServer(servers []host.Server, args []string) (string, error) {
	var remote []string
	for _, s := range servers {
		if s.Err != nil && slices.Contains(args, s.Name) {
			return "", usageError("%w", s.Err)
		}
		if s.URL != "" && !s.Disabled && s.Err == nil {
			remote = append(remote, s.Name)
		}
	}
	switch {
	case len(remote) == 0:
		return "", usageError("only a server with a URL has a login, and there is none")
	case len(args) == 0 && len(remote) == 1:
		return remote[0], nil
	case len(args) == 0 || !slices.Contains(remote, args[0]):
		return "", usageError("name one of the servers with a URL: %s", strings.Join(remote, ", "))
	}
	return args[0], nil
}
