// Patchbay is the operator's tool for MCP servers: it inspects them, calls
// them, and checks them against a policy. Run "patchbay help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/termtext"
)

func main() {
	codemode.Main() // for serve --tools code
	os.Exit(run())
}

func run() int {
	// Signals stay caught to the end: stopping the servers takes a bounded time,
	// and dying before that would leave them running. So would SIGPIPE.
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.execute(ctx, os.Args[1:])
}

// An app is one run of the program: its streams and the flags of every command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer // results go to the first, and all else to the second

	json, verbose, trace bool
	tracer               *tracer // made when the first logger is
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.toolsCommand(),
		a.callCommand(),
		a.searchCommand(),
		a.resourcesCommand(),
		a.readCommand(),
		a.promptsCommand(),
		a.promptCommand(),
		a.statusCommand(),
		a.loginCommand(),
		a.pinCommand(),
		a.serveCommand(),
		a.probeCommand(),
		a.teeCommand(),
		a.replayCommand(),
		a.versionCommand(),
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "patchbay",
		Short: "Inspect, call and guard MCP servers",
		Long: `Patchbay inspects, calls and guards MCP servers. Name them in a config file, such as
the one that your editor already has, or give one after "--" as a command or a URL.

Exit codes: 0 ok, 1 tool error or failed check, 2 usage or config, 3 protocol error, 130 canceled.`,
		Example: `  patchbay tools --config mcp.json
  patchbay call list_directory '{"path":"."}' -- npx -y @modelcontextprotocol/server-filesystem .`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "log to standard error, with what the servers write there")
	root.AddCommand(a.commands()...)
	root.AddCommand(a.completionCommand())
	return root
}

// execute runs a command line, and returns its exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	if len(args) == 0 {
		a.note("%s\n\n%s", root.Long, root.UsageString())
		return exitUsage
	}
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it was just added
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	started := false // any error before then is cobra's, about the command line
	for _, cmd := range root.Commands() {
		if body := cmd.RunE; body != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return body(cmd, args)
			}
		}
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	exit, hasCode := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return 0
	case !started:
		a.note("patchbay: %v\nRun %q for usage.", err, cmd.CommandPath()+" --help")
		return exitUsage
	case hasCode && exit.err == nil:
		return exit.code
	case ctx.Err() != nil:
		a.note("patchbay: canceled")
		return exitCanceled
	}
	a.note("patchbay: %v", err)
	if hasCode {
		return exit.code
	}
	return exitProtocol
}

// traceFlag gives cmd, which connects to servers, the flag --trace.
func (a *app) traceFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.trace, "trace", false, "show all traffic and the servers' standard error as they come, with times and without secrets")
}

// logger returns the library's logger, which is nil unless a flag asks for one.
func (a *app) logger() *slog.Logger {
	switch {
	case a.trace:
		if a.tracer == nil {
			a.tracer = newTracer(a)
		}
		return slog.New(traceHandler{tracer: a.tracer})
	case a.verbose:
		return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return nil
}

// note writes a line to standard error.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, termtext.Clean(fmt.Sprintf(format, args...)))
}
