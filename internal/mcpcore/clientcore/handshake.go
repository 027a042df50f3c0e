package clientcore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// handshake is the era up to 2025-11-25, in which a connection has state and the
// server sends requests of its own.
type handshake struct {
	conn *Conn
	rev  *revision.Revision
}

func (h *handshake) revision() *revision.Revision { return h.rev }

func (*handshake) appendMeta(dst []byte, _ *call) []byte { return dst }

func (h *handshake) complete(k *call) ([]byte, error) {
	if k.Resume != nil {
		if k.Resume.TaskID == "" {
			return nil, fmt.Errorf("a suspended call cannot be resumed under %s", h.rev.Version)
		}
		return h.followTask(k, &mcp.Task{TaskID: k.Resume.TaskID})
	}
	t := k.first()
	if k.AsTask {
		t.more = []byte(`{"task":{}}`)
	}
	for {
		result, err := k.exchange(t)
		if err == nil && k.AsTask {
			var task mcp.Task
			if codec.Unmarshal(codec.Get(result, "task"), &task) == nil && task.TaskID != "" {
				return h.followTask(k, &task)
			}
		}
		if err == nil {
			return result, nil
		}
		if err := k.visitURLs(err); err != nil {
			return nil, err
		}
	}
}

// visitURLs returns nil if refusal asked for a person to visit some URLs first,
// and they have.
func (k *call) visitURLs(refusal error) error {
	e, ok := errors.AsType[*mcp.Error](refusal)
	if !ok || e.Code != mcp.CodeURLElicitationRequired || k.Responder.Grants()&GrantURLs == 0 {
		return refusal
	}
	requests := map[string]mcp.InputRequest{}
	for params := range codec.Elements(codec.Get(e.Data, "elicitations")) {
		requests[strconv.Itoa(len(requests))] = mcp.InputRequest{Method: mcp.MethodElicit, Params: params}
	}
	if len(requests) == 0 {
		return refusal
	}
	responses, err := k.gather(Checkpoint{Requests: requests}, false)
	if err != nil {
		return err
	}
	for _, response := range responses {
		if action := codec.Unquote(codec.Get(response, "action")); action != string(mcp.ElicitAccept) {
			return fmt.Errorf("%w: the user chose to %s a visit that the server requires: %w", ErrRefused, action, refusal)
		}
	}
	return nil
}

// followTask polls while the task works. Its result is then asked for, which is
// also what lets the server send its questions.
func (h *handshake) followTask(k *call, task *mcp.Task) ([]byte, error) {
	id := task.TaskID
	k.adoptTask(task)
	for task.Status == "" || task.Status == mcp.TaskWorking {
		var err error
		if task, err = k.pollTask(id, task); err != nil {
			return nil, err
		}
	}
	if task.Status == mcp.TaskCancelled {
		return nil, k.endTask(task)
	}
	// A task may work on in silence after its questions.
	k.conn.mu.Lock()
	k.idle = forever
	k.conn.mu.Unlock()
	result, err := k.inquire(mcp.MethodTaskResult, id)
	if e, answered := errors.AsType[*mcp.Error](err); answered {
		return nil, k.endTask(&mcp.Task{Status: mcp.TaskFailed, Error: e})
	}
	return result, err
}

func (h *handshake) start(ctx context.Context, _ *agreement) error {
	return h.conn.wire.Send(ctx, notification(h, mcp.NotifyInitialized, nil))
}

func (h *handshake) watch(ctx, _ context.Context, uri string) error {
	return h.conn.tell(ctx, mcp.MethodSubscribe, Object("uri", uri))
}

func (h *handshake) unwatch(ctx context.Context, uri string) error {
	return h.conn.tell(ctx, mcp.MethodUnsubscribe, Object("uri", uri))
}

func (h *handshake) setLogLevel(ctx context.Context, level mcp.LogLevel) error {
	return h.conn.tell(ctx, mcp.MethodSetLogLevel, Object("level", string(level)))
}

func (h *handshake) ping(ctx context.Context) error { return h.conn.tell(ctx, mcp.MethodPing, nil) }

func (h *handshake) rootsChanged(ctx context.Context) error {
	return h.conn.Notify(ctx, mcp.NotifyRootsChanged, nil)
}
