package otel

import (
	"context"
	"errors"
	"strconv"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const toolError = "tool_error"

// suspends reports whether err only says that the work goes on later.
func suspends(err error) bool {
	_, suspended := errors.AsType[*client.Suspended](err)
	return suspended || errors.Is(err, client.ErrSuspend) || errors.Is(err, server.ErrInputRequired)
}

// classify returns the error.type of err, or "" if it is of no known kind, and
// whether that is a JSON-RPC code. It never holds a peer's text.
func classify(err error) (class string, code bool) {
	if e, ok := errors.AsType[*mcp.Error](err); ok {
		return strconv.Itoa(e.Code), true
	}
	if e, ok := errors.AsType[*llm.Error](err); ok && e.Status != 0 {
		return strconv.Itoa(e.Status), false
	}
	if e, ok := errors.AsType[*client.HTTPError](err); ok {
		return strconv.Itoa(e.Status), false
	}
	_, invalid := errors.AsType[*mcp.ValidationError](err)
	_, limited := errors.AsType[*mcp.LimitError](err)
	switch {
	case errors.Is(err, client.ErrToolFailed):
		class = toolError
	case errors.Is(err, context.DeadlineExceeded):
		class = "timeout"
	case errors.Is(err, client.ErrDisconnected):
		class = "disconnected"
	case errors.Is(err, context.Canceled), errors.Is(err, client.ErrClosed):
		class = "canceled"
	case errors.Is(err, client.ErrRefused):
		class = "refused"
	case errors.Is(err, llm.ErrIncomplete):
		class = "incomplete"
	case errors.Is(err, agent.ErrNoAnswer), errors.Is(err, agent.ErrCallAsText):
		class = "no_answer"
	case invalid:
		class = "invalid"
	case limited:
		class = "limit"
	}
	return class, false
}
