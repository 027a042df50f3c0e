package clientcore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// stateless is the era from 2026-07-28, in which each request stands alone and
// the server asks for input through results.
type stateless struct {
	conn *Conn
	rev  *revision.Revision
	// The constant members of _meta, encoded once: with tasks, and without.
	meta, taskless [allGrants + 1]atomic.Pointer[[]byte]
}

func (s *stateless) revision() *revision.Revision { return s.rev }

func (s *stateless) appendMeta(dst []byte, k *call) []byte {
	grants := k.Responder.Grants()
	known := &s.meta[grants]
	if k.NoTasks {
		known = &s.taskless[grants]
	}
	members := known.Load()
	if members == nil {
		rev := *s.rev
		rev.TaskExtension = rev.TaskExtension && !k.NoTasks
		// Encoding cannot fail: negotiate has encoded Info before.
		object, _ := codec.Marshal(struct {
			Version      string                 `json:"io.modelcontextprotocol/protocolVersion"`
			Info         mcp.Implementation     `json:"io.modelcontextprotocol/clientInfo"`
			Capabilities mcp.ClientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
		}{s.rev.Version, s.conn.cfg.Info, s.conn.capabilities(grants, &rev)})
		members = new(object[1 : len(object)-1])
		known.Store(members)
	}
	dst = append(dst, *members...)
	level := k.LogLevel
	if set := s.conn.logLevel.Load(); level == "" && set != nil {
		level = *set
	}
	if level != "" {
		dst = codec.AppendString(append(dst, `,"`+mcp.MetaLogLevel+`":`...), string(level))
	}
	return dst
}

func (s *stateless) complete(k *call) ([]byte, error) {
	t, pending := k.first(), k.Resume
	if pending != nil && pending.TaskID != "" {
		return s.followTask(k, &mcp.Task{TaskID: pending.TaskID}, pending.Responses)
	}
	for {
		if pending != nil {
			responses, err := k.gather(*pending, true)
			if err != nil {
				return nil, err
			}
			if t.more, err = answers(responses, pending.State); err != nil {
				return nil, err
			}
		}
		result, err := k.exchange(t)
		// A listing is large, and has no interim form to look for.
		if err != nil || strings.HasSuffix(k.Method, "/list") {
			return result, err
		}
		switch kind := codec.UnquoteBytes(codec.Get(result, "resultType")); {
		case len(kind) == 0 || string(kind) == string(mcp.ResultComplete):
			return result, nil
		case string(kind) == string(mcp.ResultInputRequired):
			var r mcp.InputRequiredResult
			if err := codec.Unmarshal(result, &r); err != nil {
				return nil, fmt.Errorf("a malformed request for input: %w", err)
			}
			pending = &Checkpoint{State: r.RequestState, Requests: r.InputRequests}
		case string(kind) == string(mcp.ResultTask) && k.Method == mcp.MethodCallTool:
			task, err := decodeTask(result)
			if err != nil {
				return nil, err
			}
			return s.followTask(k, task, nil)
		default:
			return nil, fmt.Errorf("a result of the unknown type %.40q", kind)
		}
	}
}

// answers returns the params that take responses and state back to the server.
func answers(responses map[string]json.RawMessage, state *string) ([]byte, error) {
	return codec.Marshal(struct {
		Responses map[string]json.RawMessage `json:"inputResponses,omitempty"`
		State     *string                    `json:"requestState,omitempty"`
	}{responses, state})
}

// followTask polls a task to its end, and answers its requests on the way. Known
// holds the responses that were given before the call was resumed.
func (s *stateless) followTask(k *call, task *mcp.Task, known map[string]json.RawMessage) ([]byte, error) {
	id := task.TaskID
	k.adoptTask(task)
	answered := map[string]bool{}
	// The result that creates a task may have a status without what goes with it.
	if task.Status != mcp.TaskWorking && task.Result == nil && task.InputRequests == nil {
		task.Status = ""
	}
	for !task.Status.Final() {
		maps.DeleteFunc(task.InputRequests, func(key string, _ mcp.InputRequest) bool { return answered[key] })
		if len(task.InputRequests) > 0 {
			responses, err := k.gather(Checkpoint{TaskID: id, Requests: task.InputRequests, Responses: known}, true)
			if err != nil {
				return nil, err
			}
			update := taskTrip(mcp.MethodUpdateTask, id)
			if update.more, err = answers(responses, nil); err == nil {
				_, err = k.exchange(update)
			}
			if err != nil {
				return nil, err
			}
			for key := range responses {
				answered[key] = true
			}
		}
		var err error
		if task, err = k.pollTask(id, task); err != nil {
			return nil, err
		}
	}
	if task.Status != mcp.TaskCompleted {
		return nil, k.endTask(task)
	}
	if task.Result == nil {
		return nil, errors.New("the task completed without a result")
	}
	return task.Result, nil
}

// setLogLevel has nothing to send: the level goes with each request.
func (*stateless) setLogLevel(context.Context, mcp.LogLevel) error { return nil }

// rootsChanged has nothing to send: the server asks whenever it needs them.
func (*stateless) rootsChanged(context.Context) error { return nil }

func (s *stateless) ping(ctx context.Context) error { return s.conn.tell(ctx, mcp.MethodDiscover, nil) }
