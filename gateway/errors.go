package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// refusal is the result of a call that policy, a person or the tool's schema stopped.
func refusal(r client.Result) *mcp.CallToolResult {
	result := textResult(r.Text(), true)
	if invalid, ok := errors.AsType[*mcp.ValidationError](r.Err); ok {
		_ = result.Meta.Set(mcp.MetaViolations, invalid.Violations) // strings always encode
	}
	return result
}

// explain turns the failure of an upstream request into the error for the client.
func (d *desk) explain(ctx context.Context, req *request, out outcome) error {
	err := out.err
	remote, answered := errors.AsType[*mcp.Error](err)
	_, unstarted := errors.AsType[*client.StartError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, client.ErrUnknownTool) && !errors.Is(err, client.ErrDisconnected), errors.Is(err, session.ErrUnknownServer):
		return mcp.Errorf(mcp.CodeInvalidParams, "unknown tool %.200q", req.Name())
	case errors.As(err, new(*session.PolicyError)):
		return mcp.Errorf(mcp.CodeInvalidParams, "%v", err)
	case !answered || unstarted:
	case remote.Code == mcp.CodeMissingCapability && req.CanWait() && !req.InTask():
		return errors.New(remote.Message) // the client's revision has no such code
	case !aboutEnvelope(remote.Code):
		return remote
	}
	d.log.Warn("an upstream request failed", "method", req.Method(), "name", req.Name(), "error", err)
	failure := &mcp.Error{Code: mcp.CodeInternalError, Message: err.Error()}
	if d.solo == nil {
		failure.Message = fmt.Sprintf("the server of %.200q: %s", cmp.Or(req.Name(), req.Method()), publicCause(err))
	}
	if req.Method() == mcp.MethodCallTool {
		failure.Data = json.RawMessage(fmt.Sprintf(`{"mayHaveRun":%t}`, out.mayHaveRun))
	}
	return failure
}

// aboutEnvelope reports whether a code concerns how a request was sent. The client
// would take it for a verdict on its own, and renegotiate or retry in vain.
func aboutEnvelope(code int) bool {
	switch code {
	case mcp.CodeParseError, mcp.CodeInvalidRequest, mcp.CodeMethodNotFound, mcp.CodeHeaderMismatch, mcp.CodeUnsupportedProtocol:
		return true
	}
	return false
}

// discreet returns what a model may read of err, which a Session has returned.
func (d *desk) discreet(err error) error {
	private := errors.Is(err, client.ErrDisconnected) || errors.As(err, new(*client.StartError)) || errors.As(err, new(*client.HTTPError))
	if d.solo != nil || !private {
		return err
	}
	d.log.Warn("an upstream request failed", "error", err)
	return errors.New("its server: " + publicCause(err))
}

// publicCause says what a remote client may know of err. The whole of it can hold
// addresses and a process's last words, which may be about another client.
func publicCause(err error) string {
	if limit, ok := errors.AsType[*mcp.LimitError](err); ok {
		return limit.Error()
	}
	if invalid, ok := errors.AsType[*mcp.ValidationError](err); ok {
		return "a value does not fit its schema: " + invalid.Error()
	}
	if errors.Is(err, client.ErrDisconnected) {
		return "it is not available; the gateway's log says why"
	}
	return "it gave no usable answer; the gateway's log says why"
}
