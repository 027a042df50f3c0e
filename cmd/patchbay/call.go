package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/termtext"
)

// leastStartTime keeps a short --timeout from failing a server that is only starting.
const leastStartTime = 5 * time.Second

type callFlags struct {
	timeout time.Duration
	yes     bool
}

func (a *app) callCommand() *cobra.Command {
	var flags callFlags
	cmd := a.target(&cobra.Command{
		Use:   "call TOOL [JSON | @FILE | -]",
		Short: "Call a tool",
		Long: `Call a tool, named as server:tool, by its alias, or by its own name if just one server has it.
The arguments are a JSON object: on the command line, in a file, or on standard input.`,
		Example: `  patchbay call --config mcp.json fs:read_text_file '{"path":"README.md"}'
  patchbay call --json --timeout 5s echo @args.json -- http://127.0.0.1:3001/mcp`,
	}, 1, 2, func(ctx context.Context, t *target, args []string) error {
		if flags.timeout < 0 {
			return usageError("--timeout cannot be negative")
		}
		arguments, err := a.readArguments(ctx, args[1:])
		if err != nil {
			return a.printFailure(ctx, err)
		}
		return a.call(ctx, t, args[0], arguments, flags)
	})
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0, "give up on the call after this long, such as 30s")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "approve the call, if policy asks for approval")
	return cmd
}

func (a *app) call(ctx context.Context, t *target, name string, arguments json.RawMessage, flags callFlags) error {
	opts := []client.CallOption{client.WithProgress(a.showProgress)}
	starting := ctx
	if flags.timeout > 0 {
		opts = append(opts, client.WithTimeout(flags.timeout), client.WithIdleTimeout(flags.timeout))
		var cancel context.CancelFunc
		starting, cancel = context.WithTimeout(ctx, max(flags.timeout, leastStartTime))
		defer cancel()
	}
	c, err := t.connect(starting, only(serverOf(name)), a.askPerson, func(opts *host.Options) {
		if flags.yes {
			opts.Approver = func(context.Context, *session.Call) error { return nil }
		}
	})
	if err != nil {
		return a.printFailure(ctx, err)
	}
	defer c.Close()
	if name, err = c.toolName(ctx, name); err != nil {
		return a.printFailure(ctx, err)
	}
	if _, err := c.Tool(name); errors.Is(err, client.ErrUnknownTool) {
		// The likely cause is a server that is down, and the call would wait for it.
		for _, s := range c.Status() {
			if !isUp(s) && (s.Name == serverOf(name) || serverOf(name) == "") {
				return a.printFailure(ctx, fmt.Errorf("cannot call %q: %w", name, troubleOf(s)))
			}
		}
	}
	return a.printResult(c.Call(ctx, name, arguments, opts...))
}

func (c *connection) toolName(ctx context.Context, name string) (string, error) {
	if _, err := c.Tool(name); !errors.Is(err, client.ErrUnknownTool) {
		return name, nil
	}
	tools, err := c.Tools(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, tool := range tools {
		names = append(names, tool.QualifiedName)
	}
	for _, refusal := range c.Withheld() { // so that the answer is the refusal, and not "unknown"
		names = append(names, refusal.Tool)
	}
	return qualify(name, names)
}

func (a *app) readArguments(ctx context.Context, args []string) (data []byte, err error) {
	switch {
	case len(args) == 0:
	case args[0] == "-":
		data, err = interruptible(ctx, func() ([]byte, error) { return io.ReadAll(a.stdin) })
	case strings.HasPrefix(args[0], "@"):
		data, err = interruptible(ctx, func() ([]byte, error) { return os.ReadFile(args[0][1:]) })
	default:
		data = []byte(args[0])
	}
	if err != nil {
		return nil, usageError("the arguments: %w", err)
	}
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); len(data) == 0 {
		return []byte("{}"), nil
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, usageError("the arguments are not JSON: %w", err)
	}
	if data[0] != '{' {
		return nil, usageError(`the arguments must be a JSON object, such as {"path":"."}`)
	}
	return data, nil
}

// interruptible waits for a read that no context can stop. When ctx ends it
// abandons the read, which the program's exit then ends.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := read()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (a *app) showProgress(p mcp.Progress) {
	amount := fmt.Sprintf("%g", p.Progress)
	if p.Total > 0 {
		amount += fmt.Sprintf("/%g", p.Total)
	}
	a.note("%s", strings.TrimSpace("progress "+amount+" "+termtext.Line(p.Message)))
}

// printFailure reports an error from before the call as the call's outcome,
// unless it is a mistake in the command line or the config.
func (a *app) printFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return a.printResult(client.Result{Outcome: client.Canceled, Err: context.Canceled})
	}
	if _, ok := errors.AsType[*exitError](err); ok {
		return err
	}
	return a.printResult(client.Result{Outcome: client.ProtocolError, Err: err})
}

func (a *app) printResult(r client.Result) error {
	outcome, code := "protocol_error", exitProtocol
	switch r.Outcome {
	case client.OK:
		outcome, code = "ok", 0
	case client.ToolError:
		outcome, code = "tool_error", exitFailed
	case client.Canceled:
		outcome, code = "canceled", exitCanceled
	}
	var err error
	switch {
	case a.json:
		err = a.printJSON(struct {
			Outcome    string              `json:"outcome"`
			Result     *mcp.CallToolResult `json:"result,omitzero"`
			Error      *mcp.Error          `json:"error,omitzero"`
			MayHaveRun bool                `json:"mayHaveRun"`
		}{outcome, r.Value, describeError(r), r.MayHaveRun})
	case r.Value != nil && (r.Outcome == client.OK || r.Value.IsError):
		err = a.printText(resultText(r))
		if r.Outcome != client.OK {
			a.note("patchbay: the tool reported an error")
		}
	case r.MayHaveRun:
		a.note("patchbay: %v\nThe tool may have run.", r.Err)
	default:
		a.note("patchbay: %v", r.Err)
	}
	if code == 0 {
		return err
	}
	return &exitError{code: code}
}

func resultText(r client.Result) string {
	var blocks []string
	for _, block := range r.Value.Content {
		blocks = append(blocks, contentText(block))
	}
	return cmp.Or(strings.Join(blocks, "\n"), string(r.Value.StructuredContent))
}

// Codes for errors that did not come from a server, and so have none.
const (
	codeOther    = -32000
	codeTimeout  = -32001
	codeCanceled = -32800
)

func describeError(r client.Result) *mcp.Error {
	if r.Err == nil {
		return nil
	}
	e := &mcp.Error{Code: codeOther, Message: r.Err.Error()}
	if remote, ok := errors.AsType[*mcp.Error](r.Err); ok {
		e.Code, e.Data = remote.Code, remote.Data
	} else if invalid, ok := errors.AsType[*mcp.ValidationError](r.Err); ok {
		e.Data, _ = json.Marshal(invalid) // it is only strings
		if r.Outcome == client.ToolError {
			e.Code = mcp.CodeInvalidParams
		}
	}
	switch {
	case r.Outcome == client.Canceled:
		e.Code = codeCanceled
	case errors.Is(r.Err, context.DeadlineExceeded):
		e.Code = codeTimeout
	case errors.Is(r.Err, client.ErrUnknownTool):
		e.Code = mcp.CodeInvalidParams
	}
	return e
}
