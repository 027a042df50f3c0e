package clientcore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// The pause before a subscription that broke is opened again.
const (
	minRelisten = 200 * time.Millisecond
	maxRelisten = 30 * time.Second
)

// start listens for the list changes that the server offers to report. A server
// that will not is still of use, so that is no error.
func (s *stateless) start(ctx context.Context, a *agreement) error {
	caps := &a.Capabilities
	filter := mcp.SubscriptionFilter{
		ToolsListChanged:     caps.Tools != nil && caps.Tools.ListChanged,
		PromptsListChanged:   caps.Prompts != nil && caps.Prompts.ListChanged,
		ResourcesListChanged: caps.Resources != nil && caps.Resources.ListChanged,
	}
	if !filter.ToolsListChanged && !filter.PromptsListChanged && !filter.ResourcesListChanged {
		return nil
	}
	if _, err := s.listen(ctx, a.life, filter, s.conn.cfg.Limits.Probe, s.conn.listsChanged); err != nil {
		s.conn.cfg.Logger.Debug("not following list changes yet", "error", err)
	}
	return nil
}

func (s *stateless) watch(ctx, life context.Context, uri string) error {
	changed := func() { s.conn.cfg.OnNotify(mcp.NotifyResourceUpdated, Object("uri", uri)) }
	granted, err := s.listen(ctx, life, mcp.SubscriptionFilter{ResourceSubscriptions: []string{uri}}, s.conn.cfg.Limits.Idle, changed)
	if err != nil {
		return err
	}
	for range codec.Elements(codec.Get(granted, "resourceSubscriptions")) {
		return nil
	}
	return errors.New("the server did not accept the subscription")
}

// unwatch has nothing to add: the end of a subscription's life cancels its request.
func (*stateless) unwatch(context.Context, string) error { return nil }

// listen keeps a subscription open until life ends, and returns the filter that
// the server acknowledged. Missed is called after each gap in it.
func (s *stateless) listen(ctx, life context.Context, filter mcp.SubscriptionFilter, patience time.Duration, missed func()) ([]byte, error) {
	params, err := codec.Marshal(mcp.ListenParams{Notifications: filter})
	if err != nil {
		return nil, err
	}
	acknowledged, refused := make(chan []byte, 1), make(chan error, 1)
	var late atomic.Bool // the caller has gone on without the subscription
	s.conn.Go(func() {
		onAck := func(granted []byte) {
			if acknowledged <- granted; late.Load() && life.Err() == nil {
				missed()
			}
		}
		defer s.conn.setUnheard(string(params), nil)
		for worked, failures := false, 0; life.Err() == nil; failures++ {
			began := time.Now()
			acked, err := s.stream(life, params, onAck)
			_, answered := errors.AsType[*mcp.Error](err)
			var retry <-chan struct{}
			switch {
			case acked:
				worked, onAck = true, func([]byte) {
					s.conn.setUnheard(string(params), nil)
					missed()
				}
			case answered && !hasCode(err, mcp.CodeInternalError) && (!worked || filter.ResourceSubscriptions != nil):
				refused <- err // it has no such thing, or no longer has that resource
				return
			case worked && life.Err() == nil:
				retry = s.conn.setUnheard(string(params), cmp.Or(err, errors.New("the server ended it at once")))
			}
			if lasted := time.Since(began); lasted > maxRelisten || acked && lasted > time.Second {
				failures = 0
			}
			backoff.Sleep(life, backoff.Delay(minRelisten, maxRelisten, failures), retry)
		}
		refused <- context.Cause(life)
	})
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case granted := <-acknowledged:
		return granted, nil
	case err := <-refused:
		return nil, err
	case <-timer.C:
		late.Store(true)
		return nil, fmt.Errorf("the subscription was not acknowledged: %w", &TimeoutError{"a call without progress", patience})
	case <-ctx.Done():
		return nil, ContextError(ctx)
	}
}

// stream makes one subscriptions/listen request, and returns when it ends. OnAck
// runs at most once, on a reader.
func (s *stateless) stream(life context.Context, params []byte, onAck func(granted []byte)) (acked bool, err error) {
	c := s.conn
	k := c.begin(life, s, &Request{Method: mcp.MethodListen, Params: params, Clock: Clock{Total: forever}})
	defer k.finish()
	c.mu.Lock()
	k.acknowledged = onAck
	c.mu.Unlock()
	if _, err = k.exchange(k.first()); err != nil {
		k.giveUp(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	acked, k.acknowledged = k.acknowledged == nil, nil
	return acked, err
}

func (c *Conn) receiveAcknowledgment(params []byte, via int64) {
	if via == 0 {
		via = codec.Int(codec.Get(params, "_meta", mcp.MetaSubscriptionID))
	}
	var onAck func([]byte)
	c.mu.Lock()
	if k := c.calls[via]; k != nil {
		onAck, k.acknowledged = k.acknowledged, nil
	}
	c.mu.Unlock()
	if onAck != nil {
		onAck(bytes.Clone(codec.Get(params, "notifications")))
	}
}

// listsChanged reports that any list may have changed unseen.
func (c *Conn) listsChanged() {
	caps := &c.Info().Capabilities
	c.receiveNotification(mcp.NotifyToolsChanged, nil, transport.Source{})
	if caps.Prompts != nil {
		c.cfg.OnNotify(mcp.NotifyPromptsChanged, nil)
	}
	if caps.Resources != nil {
		c.cfg.OnNotify(mcp.NotifyResourcesChanged, nil)
	}
}
