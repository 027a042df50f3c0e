package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/store"
)

// migrated runs migrate before next. A conversation that cannot be read stays in
// the store as it is, and does not keep its user from their other threads.
func (s *site) migrated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		who, _ := user(req) // withCookie has seen to it
		if err := s.migrate(req.Context(), who); err != nil {
			log.Printf("%q", err)
			if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat) {
				http.Error(w, "The store is not available.", http.StatusServiceUnavailable)
				return
			}
		}
		next.ServeHTTP(w, req)
	})
}

// migrate makes a thread of a conversation that is stored in the format from
// before threads, with the turn that waits in it.
func (s *site) migrate(ctx context.Context, user string) error {
	key := "webchat/conversation/" + user
	item, err := s.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	conv := new(agent.Conversation)
	if err == nil {
		err = json.Unmarshal(item.Value, conv)
	}
	if err == nil && len(conv.Messages) > 0 {
		err = s.threads.Import(ctx, thread.Key{User: user, ID: plainThread}, conv)
	}
	if err != nil && !errors.Is(err, thread.ErrExists) {
		return fmt.Errorf("opening the conversation %s: %w", key, err)
	}
	return s.store.Delete(ctx, key, store.DeleteOptions{})
}
