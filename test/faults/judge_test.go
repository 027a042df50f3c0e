package faults

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

// judge holds each result against what the server's side recorded.
func (s *scenario) judge(t *testing.T, calls []*call, history []entry) {
	for _, c := range calls {
		if wrong := s.wrongWith(c, history); wrong != "" {
			t.Errorf("%s of %s %s: %s after %s, MayHaveRun %t: %s", c.token, c.tool, wrong, c.result.Outcome, c.ended.Sub(c.began), c.result.MayHaveRun, c.result.Text())
		}
	}
	for _, e := range history {
		if e.Process != 0 {
			if p, err := os.FindProcess(e.Process); err == nil {
				if p.Signal(syscall.Signal(0)) == nil {
					t.Errorf("process %d outlived its Session", e.Process)
				}
				check(p.Release())
			}
		}
	}
	if t.Failed() {
		for _, e := range history {
			t.Logf("%s %s%s toServer=%t %.150s", e.At.Format("04:05.000000"), e.Ran, e.Fault, e.ToServer, e.Message)
		}
	}
}

func (s *scenario) wrongWith(c *call, history []entry) string {
	runs, mayRun := 0, 1
	for _, e := range history {
		switch {
		case e.Ran == c.token:
			runs++
		case e.Fault == mcptest.FaultDuplicate && e.ToServer && strings.Contains(e.Message, c.token):
			mayRun++
		}
	}
	switch c.tool {
	case repeatable:
		mayRun++
	case unknown, misused:
		mayRun = 0
	}
	// A real clock can only show that a call does not hang.
	late := c.deadline + 40*time.Second
	if s.FakeClock {
		late = c.deadline + time.Millisecond
	}
	switch r, took := c.result, c.ended.Sub(c.began); {
	case c.endings.Load() > 1 || c.endings.Load() == 0 && r.MayHaveRun:
		return "did not end exactly once"
	case (r.Err == nil) != (r.Outcome == client.OK):
		return "has an error that does not fit its outcome"
	case took > late:
		return "missed its deadline"
	case s.FakeClock && c.cancel > 0 && took > c.cancel:
		return "outlasted its cancellation"
	case runs > mayRun:
		return "ran too often"
	case runs > 0 && !r.MayHaveRun:
		return "ran, but says that it did not"
	case mayRun == 0 && r.MayHaveRun:
		return "cannot have left, but says that it may have run"
	case r.Outcome == client.Canceled:
		if c.cancel == 0 || took < c.cancel {
			return "was not canceled"
		}
	case c.asExpected():
		if runs == 0 && mayRun > 0 && c.tool != hangs {
			return "has a result without having run"
		}
	case r.Outcome != client.ProtocolError && (c.tool != asks || r.Outcome != client.ToolError || strings.Contains(r.Text(), "call#")):
		// But a tool may fail for want of a readable answer.
		return "has the wrong result"
	case c.hasty && errors.Is(r.Err, context.DeadlineExceeded):
	case !slices.ContainsFunc(history, func(e entry) bool { return s.explains(e, c) }):
		return "failed although no fault touched it"
	}
	return ""
}

// asExpected reports whether the call ended as it would have without faults.
func (c *call) asExpected() bool {
	switch r := c.result; c.tool {
	case fails:
		return r.Outcome == client.ToolError && r.Text() == c.token
	case rejects:
		e, ok := errors.AsType[*mcp.Error](r.Err)
		return r.Outcome == client.ProtocolError && ok && e.Code == rejectionCode && e.Message == c.token
	case hangs:
		return r.Outcome == client.ProtocolError && errors.Is(r.Err, context.DeadlineExceeded) && c.ended.Sub(c.began) >= c.deadline-time.Millisecond
	case unknown:
		return r.Outcome == client.ProtocolError && errors.Is(r.Err, client.ErrUnknownTool)
	case misused:
		return r.Outcome == client.ToolError && errors.As(r.Err, new(*mcp.ValidationError))
	default:
		return r.Outcome == client.OK && r.Text() == c.token
	}
}

// explains reports whether a fault is a reason for a call to get no answer.
func (s *scenario) explains(e entry, c *call) bool {
	if e.At.After(c.ended) {
		return false
	}
	// On a real clock there is no telling how soon the host hears of a fault.
	meanwhile := !s.FakeClock || !e.At.Before(c.began.Add(-2*time.Second))
	opening := !slices.Contains([]string{mcp.MethodCallTool, mcp.MethodElicit, mcp.NotifyProgress, mcp.NotifyCancelled}, e.Method)
	own := strings.Contains(e.Message, c.token)
	// After an unreadable message that could be anyone's, a call must show life soon.
	doubted := meanwhile && c.ended.Sub(c.began) >= time.Second && s.Transport != streamable
	switch e.Fault {
	case mcptest.FaultCrash:
		return meanwhile || opening
	case mcptest.FaultDrop:
		return own || opening
	case mcptest.FaultTruncate:
		ownStream := s.Transport == streamable && c.tool == reports && e.Method == mcp.NotifyProgress
		onlyStream := s.Transport == sse && !e.ToServer && errors.Is(c.result.Err, client.ErrDisconnected)
		return own || opening || doubted || meanwhile && (ownStream || onlyStream)
	case mcptest.FaultDuplicate:
		// The server refuses the copy, under the id that both have.
		return e.ToServer && s.Transport != streamable && (own && e.Method == mcp.MethodCallTool || meanwhile && opening)
	case mcptest.FaultGarbage:
		return e.ToServer && doubted
	}
	return false
}
