package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/patchbay/patchbay/agent/thread"
)

// Running workflows refer to these names, so they never change.
const (
	workflowName = "patchbay.turn"
	activityName = "patchbay.step"
	answerSignal = "answer" // the store has something new for the turn
	stopSignal   = "stop"
)

// Options configure the workflows. The zero value works.
type Options struct {
	// Heartbeat is how long a worker may be silent before its work goes to another.
	// The default is 10 seconds. The turn also waits for [thread.Options.Lease].
	Heartbeat time.Duration
}

// Dispatch returns a function for [thread.Options.Dispatch], which starts or
// signals the turn's workflow on a task queue. The workflow's ID is
// "patchbay-turn-" and the turn's, which is also the ID of its Suspension.
func Dispatch(c client.Client, taskQueue string, opts Options) func(context.Context, thread.Job) error {
	heartbeat := cmp.Or(opts.Heartbeat, 10*time.Second)
	return func(ctx context.Context, job thread.Job) (err error) {
		switch id := "patchbay-turn-" + job.Turn; {
		case heartbeat < 0:
			err = errors.New("the heartbeat is negative")
		case job.Stop:
			err = c.SignalWorkflow(ctx, id, "", stopSignal, nil)
			if _, over := errors.AsType[*serviceerror.NotFound](err); over {
				return nil
			}
		default:
			start := client.StartWorkflowOptions{TaskQueue: taskQueue, WorkflowTaskTimeout: heartbeat}
			input := turn{Version: formatVersion, User: []byte(job.Key.User), Thread: []byte(job.Key.ID), ID: job.Turn, Heartbeat: heartbeat}
			_, err = c.SignalWithStartWorkflow(ctx, id, answerSignal, nil, start, workflowName, input)
		}
		if err != nil {
			return fmt.Errorf("temporal: %w", err)
		}
		return nil
	}
}

// Register has a worker take the steps of turns with threads. To shut down, close
// threads first, so that the steps under way can end, and then stop the worker.
func Register(w worker.Registry, threads *thread.Threads) {
	w.RegisterWorkflowWithOptions(takeTurn, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions(func(ctx context.Context, t turn, stop bool) (thread.Status, error) {
		return step(ctx, threads, t, stop)
	}, activity.RegisterOptions{Name: activityName})
}
