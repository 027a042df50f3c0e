// Chat is a terminal chat with a model that has the tools of many MCP servers:
//
//	go run ./examples/chat [--config F] [--model M] [--continue] [-p PROMPT] ...
//
// Without a config it starts two demo servers, and without a model its slash
// commands still work. docs/chat.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/examples/chat/demo"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

const usageText = `Usage: chat [--config F] [--model M] [--continue] [-p PROMPT] ...

  --config F      the servers to use, as Claude, Cursor or VS Code list them (default: two demos)
  --model M       anthropic:NAME, gemini:NAME, openai:NAME, ollama:NAME (default: by the API key that is set)
  --base-url URL  an endpoint that speaks Chat Completions; it needs no key
  --system TEXT   the system prompt, in place of the chat's own
  --continue      take up the last conversation
  --no-save       do not keep this conversation for --continue
  --context-tokens N
                  how much of the model's window to use; older turns are summarised (default: 100000)
  --code          have the model call the tools from scripts that it writes
  --yes           approve tool calls and sampling without asking
  -p PROMPT       run one turn, and print only the answer; piped input joins the prompt

In the chat, /help lists the commands, and @FILE attaches a file.
`

// demoFlag makes the program a demo server, which is how it starts them.
const demoFlag = "--serve-demo"

const (
	exitFailed   = 1
	exitUsage    = 2
	exitCanceled = 130
)

var (
	errSignaled = errors.New("ended by a signal")
	errNoOutput = errors.New("the output cannot be written")
)

// A setupError is a mistake in the flags, the config or the environment.
type setupError struct{ error }

type flags struct {
	config, model, baseURL, system, prompt string
	yes, code, resume, noSave              bool
	contextTokens                          int
}

func main() {
	codemode.Main()
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	if len(args) == 2 && args[0] == demoFlag {
		return serveDemo(args[1])
	}
	f, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usageText)
		return 0
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "chat: %s\n\n%s", styled.Plain.Line(err.Error()), usageText)
		return exitUsage
	}

	ui := console.Open(os.Stdin, os.Stdout, os.Stderr, f.prompt != "")
	defer ui.Close()
	ctx, stop := watchSignals(ui, ui.Attended() && f.prompt == "")
	defer stop()
	err = converse(ctx, ui, f)
	select {
	case <-ui.Broken():
		err = errNoOutput
	default:
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, console.ErrInterrupted), errors.Is(context.Cause(ctx), errSignaled):
		return exitCanceled
	}
	ui.Note(styled.Red.Block("chat: " + err.Error()).Lines()...)
	if errors.As(err, new(setupError)) {
		return exitUsage
	}
	return exitFailed
}

func parseFlags(args []string) (f flags, err error) {
	set := flag.NewFlagSet("chat", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringVar(&f.config, "config", "", "")
	set.StringVar(&f.model, "model", "", "")
	set.StringVar(&f.baseURL, "base-url", "", "")
	set.Func("context-tokens", "", func(text string) (err error) {
		if f.contextTokens, err = strconv.Atoi(text); err != nil || f.contextTokens < 1 {
			return errors.New("it must be a number above zero")
		}
		return nil
	})
	set.StringVar(&f.system, "system", systemPrompt, "")
	set.BoolVar(&f.resume, "continue", false, "")
	set.BoolVar(&f.noSave, "no-save", false, "")
	set.BoolVar(&f.code, "code", false, "")
	set.BoolVar(&f.yes, "yes", false, "")
	set.Func("p", "", func(prompt string) error {
		if f.prompt = prompt; strings.TrimSpace(prompt) == "" {
			return errors.New("the prompt is empty")
		}
		return nil
	})
	if err = set.Parse(args); err == nil && set.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q: a prompt goes after -p, in quotes", set.Arg(0))
	}
	return f, err
}

// watchSignals returns a context that ends when the program should, so that it
// always gets to stop its servers. With stay set, Ctrl-C only interrupts.
func watchSignals(ui *console.Console, stay bool) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A write to a closed pipe then fails instead of killing the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for {
			select {
			case s := <-signals:
				if s == os.Interrupt && stay {
					ui.Interrupt()
					continue
				}
				cancel(errSignaled)
			case <-ui.Broken():
				cancel(errNoOutput)
			case <-ctx.Done():
			}
			return
		}
	}()
	return ctx, func() { cancel(nil) }
}

func serveDemo(name string) int {
	s, err := demo.New(name)
	if err == nil {
		err = s.ServeStdio(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chat:", err)
		return exitFailed
	}
	return 0
}
