package gateway

import (
	"context"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

// A client's task is the gateway's own, in which the Session follows the upstream's.
// So it is one call for policy and audit, and the two sides may have different
// revisions. Up to 2025-11-25 the client asks for a task, and the server core has
// made one before the call is relayed. Later the upstream decides, and so the
// gateway makes one when the upstream has.

// taskOption has the upstream asked for a task as the client did, and hears of it.
func (r *relayed) taskOption() client.CallOption {
	asked, refused, known := r.request().InTask(), r.request().RefusesTasks(), false
	onTask := func(task *mcp.Task) {
		if !known && r.parking != nil {
			// The call waits, so that its first question finds the client's task.
			r.tasked <- struct{}{}
			select {
			case <-r.adopted:
			case <-r.canceled:
			}
		}
		known = true
		r.request().Describe(task.StatusMessage)
	}
	return func(o *clientcore.CallOptions) { o.AsTask, o.NoTasks, o.OnTask = asked, refused, onTask }
}

// deferTo answers req with a task, which attends the call from then on.
func (d *desk) deferTo(req *request, r *relayed) outcome {
	started, err := req.Defer(func(ctx context.Context, task *request) (*mcp.CallToolResult, error) {
		r.takeUp(task)
		close(r.adopted)
		out := d.attend(ctx, task, r)
		return out.tool, out.err
	})
	if !started {
		r.abandon(err)
	}
	return outcome{err: err}
}
