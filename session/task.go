package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/store"
)

const savedCallVersion = 1

// A SavedCall is a call that any Session of the same user, in any process, can
// pick up with [Session.Resume]: a running task, or a call suspended for input.
// It is JSON. Keep it where users cannot edit it, and as private as its
// arguments.
type SavedCall struct {
	Version    int                `json:"version"`
	User       string             `json:"user,omitempty"`
	Tool       string             `json:"tool"` // qualified
	Arguments  json.RawMessage    `json:"arguments"`
	Checkpoint *client.Checkpoint `json:"checkpoint"`
}

// Save describes a call by the name and arguments that it was started with, and
// the checkpoint from its handle or from its [client.Suspended] error.
func (s *Session) Save(name string, args any, checkpoint *client.Checkpoint) (*SavedCall, error) {
	target, err := s.table.Load().lookUp(name)
	if err != nil {
		return nil, err
	}
	if checkpoint == nil {
		return nil, fmt.Errorf("saving a call of %q: it has no checkpoint", name)
	}
	raw, err := call.Encode(target.Member, name, args)
	if err != nil {
		return nil, err
	}
	return &SavedCall{
		Version: savedCallVersion, User: s.opts.User, Tool: target.Tool.QualifiedName,
		Arguments: append(json.RawMessage{}, raw...), Checkpoint: checkpoint,
	}, nil
}

// Resume picks up a saved call. Policy applies as it stands now, except that
// the call, which was approved when it began, is not put to the Approver again
// unless an interceptor changes arguments that are still to be sent.
func (s *Session) Resume(ctx context.Context, saved *SavedCall, opts ...client.CallOption) *client.Handle {
	var err error
	switch {
	case saved != nil && saved.Version > savedCallVersion:
		err = fmt.Errorf("%w: version %d", store.ErrNewerFormat, saved.Version)
	case saved == nil || saved.Version < 1 || saved.Checkpoint == nil:
		err = store.ErrDamaged
	case saved.User != s.opts.User:
		err = errors.New("it belongs to another user")
	default:
		opts = append([]client.CallOption{client.WithResume(saved.Checkpoint)}, opts...)
		return s.Start(Approved(ctx, saved.Tool), saved.Tool, saved.Arguments, opts...)
	}
	return client.Go(ctx, func(context.Context) client.Result {
		return client.Failed(fmt.Errorf("resuming a saved call: %w", err))
	})
}
