package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/coding"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

type statusJSON struct {
	serverJSON
	Tools    int      `json:"tools"`
	Advice   string   `json:"advice"`
	Stderr   []string `json:"stderr"`
	Problems []string `json:"problems"`
	StartMS  int64    `json:"startMs"`
	Tokens   int      `json:"tokens"` // estimated, for the tools that policy allows
}

func (a *app) statusCommand() *cobra.Command {
	var timeout time.Duration
	cmd := a.target(&cobra.Command{
		Use:     "status",
		Short:   "Say what is wrong with each server, and what to do about it",
		Example: "  patchbay status --config mcp.json",
	}, 0, 0, func(ctx context.Context, t *target, _ []string) error { return a.status(ctx, t, timeout) })
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "wait this long for a server to start (default: the config's limit)")
	return cmd
}

func (a *app) status(ctx context.Context, t *target, timeout time.Duration) error {
	var defined []host.Server
	c, err := t.connect(ctx, startAll, func(opts *host.Options) {
		for i := range opts.Servers {
			s := &opts.Servers[i]
			s.Required, s.Supervision.MaxRestarts = false, -1 // each gets one try, and its own verdict
			s.Limits.Start = cmp.Or(max(timeout, 0), s.Limits.Start)
		}
		defined = opts.Servers
	})
	if err != nil {
		return err
	}
	defer c.Close()
	tools, err := c.Tools(ctx)
	if err != nil {
		return err
	}
	tokens := map[string]int{}
	for _, tool := range tools {
		tokens[tool.Server] += definitionTokens(tool)
	}
	statuses, down := c.Status(), 0
	servers := []statusJSON{}
	for _, def := range defined {
		s := session.Status{Name: def.Name, State: "disabled"}
		advice := ""
		if i := slices.IndexFunc(statuses, func(s session.Status) bool { return s.Name == def.Name }); i >= 0 && !def.Disabled {
			if s = statuses[i]; !isUp(s) {
				down++
				advice = advise(def, s)
			}
		}
		problems := []string{}
		for _, problem := range s.Problems {
			problems = append(problems, problem.Error())
		}
		servers = append(servers, statusJSON{describeServer(s), s.Tools, advice, orEmpty(s.Stderr), problems, s.StartTime.Milliseconds(), tokens[s.Name]})
	}
	if err := a.printStatus(servers, describeWithheld(c)); err != nil {
		return err
	}
	if down > 0 {
		return failure("%d of %d servers are not ready", down, len(statuses))
	}
	return nil
}

func (a *app) printStatus(servers []statusJSON, withheld []withheldJSON) error {
	if a.json {
		return a.printJSON(struct {
			Servers  []statusJSON   `json:"servers"`
			Withheld []withheldJSON `json:"withheld"`
		}{servers, withheld})
	}
	var rows [][]string
	var details strings.Builder
	for _, s := range servers {
		start := "-"
		if s.State == session.Ready || s.StartMS > 0 {
			start = (time.Duration(s.StartMS) * time.Millisecond).String()
		}
		rows = append(rows, []string{s.Name, string(s.State), cmp.Or(s.Protocol, "-"), strconv.Itoa(s.Tools), strconv.Itoa(s.Tokens), start})
		var lines []string
		add := func(label, text string) {
			if text != "" {
				lines = append(lines, fmt.Sprintf("  %-7s %s\n", label, strings.ReplaceAll(text, "\n", "\n          ")))
			}
		}
		add("error", s.Error)
		if slices.ContainsFunc(s.Stderr, func(line string) bool { return !strings.Contains(s.Error, line) }) {
			add("stderr", strings.Join(s.Stderr, "\n"))
		}
		add("problem", strings.Join(s.Problems, "\n"))
		add("to do", s.Advice)
		if len(lines) > 0 {
			fmt.Fprintf(&details, "\n%s\n%s", s.Name, strings.Join(lines, ""))
		}
	}
	if len(withheld) > 0 {
		details.WriteString("\n")
	}
	return cmp.Or(a.printTable([]string{"SERVER", "STATE", "PROTOCOL", "TOOLS", "TOKENS", "START"}, rows), a.printText(details.String()), a.printWithheld(withheld))
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// advise says what to do about a server that is not up.
func advise(def host.Server, s session.Status) string {
	switch {
	case def.Err != nil:
		return "Set what the error names, or correct that line of the config."
	case s.State == session.NeedsLogin:
		return fmt.Sprintf(`Run "patchbay login" for %q with the same config, or give it a valid token.`, def.Name)
	case has[*mcp.LimitError](s.Err) && !errors.Is(s.Err, context.DeadlineExceeded):
		return `Raise that limit under "limits" in the config.`
	case def.Protocol != "" && has[*mcp.Error](s.Err):
		return "The server may not speak " + def.Protocol + `: leave "protocol" out, so that it is detected.`
	case def.URL != "":
		return adviseRemote(s.Err)
	case errors.Is(s.Err, exec.ErrNotFound):
		return fmt.Sprintf(`Install %q, or give its full path as "command".`, def.Command)
	case errors.Is(s.Err, fs.ErrNotExist):
		return `Check that the "command", and the "cwd" if there is one, exist.`
	case errors.Is(s.Err, fs.ErrPermission):
		return fmt.Sprintf(`Make %q executable, or give its interpreter as "command".`, def.Command)
	case errors.Is(s.Err, context.DeadlineExceeded):
		return `Check that it speaks MCP on standard input and output, and waits for no keypress: --trace shows what it sends. If it is only slow, raise "start" under "limits".`
	}
	return `Run the command by hand, or pass --trace, to see what it says. It gets only basic variables: name any others in "env".`
}

func adviseRemote(err error) string {
	status := 0
	if reply, ok := errors.AsType[*client.HTTPError](err); ok {
		status = reply.Status
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return `Check the token in "auth" or "headers", and what it is allowed to do.`
	case status == http.StatusTooManyRequests || status >= 500:
		return "The server is busy or failing: try later, or look at its logs."
	case has[*coding.Error](err):
		return `Turn compression off at the server or its proxy, or set "Accept-Encoding" in "headers".`
	case status != 0:
		return `Check the path of the "url", which usually ends in /mcp or /sse, and its "type".`
	case errors.Is(err, client.ErrForbiddenAddress):
		return `If that network is meant, list it in "allow" under "egressGuard".`
	case has[*net.DNSError](err):
		return `Check the host name in the "url", and your network or VPN.`
	case has[*tls.CertificateVerificationError](err):
		return "Renew the server's certificate, or add its authority to those that this machine trusts."
	}
	return `Check that the server is running, the host and port of the "url", and any proxy variables.`
}
