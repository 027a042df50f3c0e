package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/quota"
	"github.com/patchbay/patchbay/internal/script"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/mcp"
)

// scriptWorkers bounds the scripts that run at once, each in a process of its own.
const scriptWorkers = 32

// scripts runs the scripts of all users.
type scripts struct {
	runner *script.Runner
	shares *quota.Quota // the runner has the rest wait
}

func newScripts(requests int) (*scripts, error) {
	runner, err := script.NewRunner(script.Limits{Workers: scriptWorkers})
	return &scripts{runner, quota.New("scripts at once", requests, quota.Share(scriptWorkers))}, err
}

// codeTools returns run_code and, for a large catalogue, search_tools.
func (d *desk) codeTools(ctx context.Context) ([]*tool, error) {
	hidden, err := d.visible().Tools(ctx)
	var all []*tool
	for _, def := range script.Definitions(script.ByAlias(hidden), d.session.ToolBudget().Bytes) {
		all = append(all, &tool{def: def, kind: modeTool})
	}
	return all, err
}

func (d *desk) callCodeTool(ctx context.Context, req *request, args json.RawMessage) (*mcp.CallToolResult, error) {
	if req.Name() == script.RunCode {
		return d.runCode(ctx, req, codec.Unquote(codec.Get(args, "code")))
	}
	text, err := script.Search(ctx, args, d.visible().Search)
	if err != nil {
		return textResult(err.Error(), true), nil
	}
	return textResult(text, false), nil
}

func (d *desk) runCode(ctx context.Context, req *request, code string) (*mcp.CallToolResult, error) {
	if strings.TrimSpace(code) == "" {
		return textResult(`"code" must be the body of an async JavaScript function`, true), nil
	}
	out := d.relay(ctx, req, target{owner: anyUpstream}, func(ctx context.Context, opts []client.CallOption) outcome {
		if err := d.scripts.shares.Take(d.user.ID, 1); err != nil {
			return outcome{tool: textResult(err.Error(), true)}
		}
		defer d.scripts.shares.Give(d.user.ID, 1)
		tools, err := d.visible().Tools(ctx)
		if err != nil {
			return outcome{err: err}
		}
		s := script.Script{Code: code, Start: func(ctx context.Context, c script.Call) *client.Handle {
			return client.Go(ctx, func(ctx context.Context) client.Result { return d.scriptCall(ctx, c, opts) })
		}}
		for _, t := range tools {
			s.Tools = append(s.Tools, t.Alias)
		}
		r := d.scripts.runner.Run(ctx, s)
		if r.Outcome == client.Canceled {
			return outcome{err: r.Err, mayHaveRun: true}
		}
		return outcome{tool: r.Value}
	})
	return out.tool, out.err
}

// scriptCall makes one of a script's calls. What it returns, the client may read.
func (d *desk) scriptCall(ctx context.Context, c script.Call, opts []client.CallOption) client.Result {
	if err := d.reachable(ctx, c.Name); err != nil {
		return client.Failed(err)
	}
	t, _ := d.session.Tool(c.Name) // the call gives the same error, and records it
	r := d.session.Call(d.approving(ctx), c.Name, json.RawMessage(toolargs.Repair(c.Arguments, t.InputSchema)), opts...)
	if server, ok := call.NeedsLogin(r.Err); ok && d.offersLogin(server) {
		if link, err := d.loginLink(ctx, server); err == nil {
			r.Err = errors.New(loginAdvice(server, link))
		}
	} else if r.Outcome == client.ProtocolError {
		r.Err = fmt.Errorf("tool %q: %w", c.Name, d.discreet(r.Err))
	}
	return r
}
