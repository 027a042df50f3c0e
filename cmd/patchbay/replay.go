package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/transcript"
	"github.com/patchbay/patchbay/termtext"
)

type replayFlags struct {
	server string
	texts  []string
	opts   transcript.ReplayOptions
}

func (a *app) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := a.target(&cobra.Command{
		Use:   "replay FILE",
		Short: "Play a transcript against a server, and compare the answers",
		Long: `Send a stdio server what the client sent in a transcript from "patchbay tee", and exit 1 if it
answers otherwise. The calls really run: give it a server on which that does no harm.`,
		Example: `  patchbay replay session.jsonl -- ./server --stdio
  patchbay replay session.jsonl --config mcp.json --server crm --mask updatedAt --mask-text '\d+ ms'`,
	}, 1, 1, func(ctx context.Context, t *target, args []string) error { return a.replay(ctx, t, args[0], f) })
	cmd.Use = strings.Replace(cmd.Use, " | -- URL", "", 1)
	flags := cmd.Flags()
	for _, name := range []string{"protocol", "header", "transport", "name"} {
		_ = flags.MarkHidden(name) // fails only for an unknown flag
	}
	flags.StringVar(&f.server, "server", "", "the `name` of the server, if the config has several")
	flags.StringArrayVar(&f.opts.Masks.Paths, "mask", nil, "let the values whose `path` ends so vary, such as id or content.*.text")
	flags.StringArrayVar(&f.texts, "mask-text", nil, "let the text that matches this `regexp` vary")
	flags.DurationVar(&f.opts.Timeout, "timeout", transcript.DefaultTimeout, "the `time` to wait for each answer")
	flags.BoolVar(&f.opts.Pace, "pace", false, "keep the client's recorded pauses")
	return cmd
}

func (a *app) replay(ctx context.Context, t *target, path string, f replayFlags) (err error) {
	switch {
	case t.protocol != "":
		return usageError("--protocol has no use here: the transcript decides the revision")
	case f.opts.Timeout <= 0:
		return usageError("--timeout must be above zero")
	case slices.Contains(f.opts.Masks.Paths, ""):
		return usageError("--mask needs a path")
	}
	if f.opts.Masks.Texts, err = compilePatterns("--mask-text", f.texts); err != nil {
		return err
	}
	recording, err := interruptible(ctx, func() (*transcript.Transcript, error) { return transcript.ReadFile(path) })
	if err != nil {
		return usageError("%w", err)
	}
	spec, err := t.process(f.server)
	if err != nil {
		return err
	}
	if recording.Ending == "" || recording.Ending == transcript.Full {
		a.note("patchbay: %s stops before its connection did: it reached its size limit, or was cut off", path)
	}
	server, err := proc.Start(spec)
	if err != nil {
		return err
	}
	report, err := recording.Replay(ctx, server.Stdout, server.Stdin, f.opts)
	server.Stop()
	if err != nil {
		return err
	}
	if err := a.printReport(report); err != nil {
		return err
	}
	switch {
	case report.Ended:
		return fmt.Errorf("the server went before the transcript's end: %s", strings.Join(append([]string{server.Err().Error()}, server.Stderr()...), "\n"))
	case len(report.Differences) > 0 && recording.Redacted:
		return failure("the server does not match %s, whose redacted values were sent as they stand", path)
	case len(report.Differences) > 0:
		return failure("the server does not match %s", path)
	case report.Compared == 0:
		return failure("%s has no answer to compare", path)
	}
	a.note("The server matches %s in all %d messages.", path, report.Compared)
	return nil
}

// process returns how to start the target's one server, or the one that is named.
func (t *target) process(name string) (proc.Spec, error) {
	if t.app.trace {
		return proc.Spec{}, usageError("replay has no --trace: the transcript is its traffic")
	}
	opts, err := t.options()
	if err != nil {
		return proc.Spec{}, err
	}
	servers := slices.DeleteFunc(opts.Servers, func(s host.Server) bool { return s.Disabled || name != "" && s.Name != name })
	switch {
	case len(servers) == 0 && name != "":
		return proc.Spec{}, usageError("there is no enabled server %q", name)
	case len(servers) != 1:
		return proc.Spec{}, usageError("there are %d servers: name one with --server", len(servers))
	case servers[0].Err != nil:
		return proc.Spec{}, usageError("%w", servers[0].Err)
	case servers[0].Command == "":
		return proc.Spec{}, usageError("server %q has no command: a transcript is played on stdio", servers[0].Name)
	}
	s := servers[0]
	return proc.Spec{Command: s.Command, Args: s.Args, Env: s.Env, InheritEnv: s.InheritEnv, Dir: s.Dir, Logger: opts.Logger}, nil
}

func (a *app) printReport(report transcript.Report) error {
	if a.json {
		return a.printJSON(report)
	}
	var text strings.Builder
	for _, d := range report.Differences {
		text.WriteString(termtext.Line(d.String()) + "\n")
	}
	return a.printText(text.String())
}
