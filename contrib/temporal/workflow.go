package temporal

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/store"
)

const (
	formatVersion = 1
	// longestStep is there because Temporal wants one. The Agent's own limits end a
	// step sooner.
	longestStep = 24 * time.Hour
	// lookAgain is how often a waiting workflow checks that its thread is still there.
	lookAgain = 24 * time.Hour
)

// A turn is the input of the workflow and of its activities.
type turn struct {
	Version   int           `json:"version"`
	User      []byte        `json:"user"` // not strings, which JSON would make valid UTF-8
	Thread    []byte        `json:"thread"`
	ID        string        `json:"id"`
	Heartbeat time.Duration `json:"heartbeat"`
}

// takeTurn is the workflow. It takes steps until the turn is over, and returns its
// status. Canceling it stops the turn.
func takeTurn(ctx workflow.Context, t turn) (thread.Status, error) {
	answers, stops := workflow.GetSignalChannel(ctx, answerSignal), workflow.GetSignalChannel(ctx, stopSignal)
	stopping := func() bool { return stops.Len() > 0 || ctx.Err() != nil }
	for !stopping() {
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return "", workflow.NewContinueAsNewError(ctx, workflowName, t)
		}
		for answers.Len() > 0 { // this step will find what they tell of
			answers.Receive(ctx, nil)
		}
		stepped := t.step(ctx, false)
		_ = workflow.Await(ctx, func() bool { return stepped.IsReady() || stopping() })
		if stopping() {
			break
		}
		var status thread.Status
		switch err := stepped.Get(ctx, &status); {
		case err != nil:
			return "", err
		case status == thread.Waiting:
			_, _ = workflow.AwaitWithTimeout(ctx, lookAgain, func() bool { return answers.Len() > 0 || stopping() })
		case status != thread.Running && answers.Len() == 0:
			return status, nil
		}
	}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	return thread.Stopped, errors.Join(t.step(lasting, true).Get(lasting, nil), ctx.Err())
}

// step starts the activity, which is tried until it succeeds.
func (t turn) step(ctx workflow.Context, stop bool) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longestStep,
		HeartbeatTimeout:    t.Heartbeat,
		RetryPolicy:         &sdk.RetryPolicy{InitialInterval: t.Heartbeat / 10, MaximumInterval: t.Heartbeat},
	}), activityName, t, stop)
}

// step is the activity.
func step(ctx context.Context, threads *thread.Threads, t turn, stop bool) (thread.Status, error) {
	if t.Version > formatVersion {
		return "", store.ErrNewerFormat // for a newer worker
	}
	beating, done := context.WithCancel(ctx)
	var heart sync.WaitGroup
	heart.Go(func() { beat(beating, t.Heartbeat/4) })
	defer heart.Wait()
	defer done()

	key := thread.Key{User: string(t.User), ID: string(t.Thread)}
	status, err := threads.Step(ctx, thread.Job{Key: key, Turn: t.ID, Stop: stop})
	if err == nil {
		return status, nil
	}
	// The error may quote the conversation, so the history gets only its kind.
	activity.GetLogger(ctx).Warn("A step of a turn failed.", "Error", err)
	if errors.Is(err, store.ErrDamaged) {
		return "", sdk.NewNonRetryableApplicationError(store.ErrDamaged.Error(), "damaged", nil)
	}
	for _, kind := range []error{thread.ErrBusy, thread.ErrStore, store.ErrNewerFormat} {
		if errors.Is(err, kind) {
			return "", kind
		}
	}
	return "", errors.New("the step was interrupted")
}

func beat(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(max(every, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			activity.RecordHeartbeat(ctx)
		}
	}
}
