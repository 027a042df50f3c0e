package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

const (
	turnTimeout = 2 * time.Minute
	retention   = 30 * 24 * time.Hour
)

var errOneAtATime = errors.New("your last message is still being answered")

type replica struct {
	host  *host.Host
	model llm.Provider
	store store.Store
}

func newReplica(model llm.Provider, shared store.Store) (*replica, error) {
	shop, err := newShop()
	if err != nil {
		return nil, err
	}
	h, err := host.New(host.Options{
		Servers: []host.Server{{Name: "shop", InProcess: shop, Shared: true}},
		Policy:  session.Policy{Approve: []string{"shop:order"}},
		Store:   shared,
	})
	return &replica{host: h, model: model, store: shared}, err
}

// A chat is one user's agent and conversation, for the length of one request.
type chat struct {
	bot  *agent.Agent
	conv *agent.Conversation
}

// read calls f with the user's chat. A Session on shared servers starts no
// process, so one for each request is cheap.
func (r *replica) read(ctx context.Context, user string, f func(*chat) error) error {
	s, err := r.host.Connect(ctx, &host.SessionOptions{User: user})
	if err != nil {
		return err
	}
	defer s.Close()
	bot, err := agent.New(s, agent.Options{
		Provider: r.model,
		System:   "You help customers of a small shop. Be brief.",
		Store:    r.store,
		Approve: func(_ context.Context, call agent.Call) error {
			if call.Tool.NeedsApproval {
				return client.ErrSuspend
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	c := &chat{bot: bot, conv: new(agent.Conversation)}
	item, err := r.store.Get(ctx, "webchat/conversation/"+user)
	if err == nil {
		err = json.Unmarshal(item.Value, c.conv)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return f(c)
}

// update is like read, but keeps out the user's other updates on every replica,
// and saves the conversation even if f fails.
func (r *replica) update(ctx context.Context, user string, f func(context.Context, *chat) error) error {
	saving := context.WithoutCancel(ctx)
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	lock := "webchat/lock/" + user
	held, err := r.store.Put(saving, lock, nil, store.PutOptions{IfAbsent: true, TTL: turnTimeout + time.Minute})
	if errors.Is(err, store.ErrConflict) {
		return errOneAtATime
	}
	if err != nil {
		return err
	}
	defer func() { _ = r.store.Delete(saving, lock, store.DeleteOptions{IfRevision: held}) }() // or it expires

	return r.read(ctx, user, func(c *chat) error {
		turnErr := f(ctx, c)
		data, err := json.Marshal(c.conv)
		if err == nil {
			_, err = r.store.Put(saving, "webchat/conversation/"+user, data, store.PutOptions{TTL: retention})
		}
		return errors.Join(turnErr, err)
	})
}
