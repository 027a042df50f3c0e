package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"

	_ "modernc.org/sqlite"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/contrib/sqlstore"
	"github.com/patchbay/patchbay/llm"
)

// storedThread takes each turn in a thread that it has yet to read from a SQLite
// file, as a replica does when a user comes back.
type storedThread struct {
	threads *thread.Threads
	key     thread.Key
	history []llm.Message
	closers []func() error
}

func openThread(ctx context.Context, modelURL string, messages int) (_ contender, err error) {
	t := &storedThread{history: history(messages)}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	dir, err := os.MkdirTemp("", "step")
	if err != nil {
		return nil, err
	}
	t.closers = append(t.closers, func() error { return os.RemoveAll(dir) })
	db, err := sql.Open("sqlite", filepath.Join(dir, "threads.db")+"?_pragma=journal_mode(WAL)")
	if err != nil {
		return nil, err
	}
	t.closers = append(t.closers, db.Close)
	st, err := sqlstore.SQLite(ctx, db, sqlstore.Options{})
	if err != nil {
		return nil, err
	}
	t.closers = append(t.closers, st.Close)
	h, opts, err := setUp(modelURL, messages)
	if err != nil {
		return nil, err
	}
	t.closers = append(t.closers, h.Close)
	if t.threads, err = thread.New(h, thread.Options{Store: st, Agent: opts}); err != nil {
		return nil, err
	}
	t.closers = append(t.closers, t.threads.Close)
	return t, nil
}

func (t *storedThread) prepare(ctx context.Context) error {
	t.key = thread.Key{User: "user", ID: rand.Text()}
	return t.threads.Import(ctx, t.key, &agent.Conversation{Messages: t.history})
}

func (t *storedThread) turn(ctx context.Context, onText func(string)) error {
	_, err := t.threads.Send(ctx, t.key, llm.User(question), textOnly(onText))
	return err
}

func (t *storedThread) Close() (err error) {
	for _, closer := range slices.Backward(t.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
