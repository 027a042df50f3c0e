package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/store"
)

// Options configure a [Store]. The zero value works.
type Options struct {
	// Table names the table, in at most 48 lower-case letters, digits and
	// underscores. A second one, whose name ends in "_version", holds the version
	// of its format. The default is "patchbay_store".
	Table string
	// SweepEvery is how often expired rows are removed. The default is a minute.
	// If it is negative, only [Store.Sweep] removes them.
	SweepEvery time.Duration
	// Logger is told when such a sweep fails. The default is silent.
	Logger *slog.Logger
}

// A Store keeps items in a table. It must be closed.
type Store struct {
	db       *database
	stop     context.CancelFunc
	sweeping sync.WaitGroup
}

// Postgres returns a Store in a PostgreSQL database, and creates its tables if
// need be. Any number of processes may do so at once. Tables of a later release
// are [store.ErrNewerFormat].
//
// Bound db's connections: by default it opens one for each concurrent operation.
func Postgres(ctx context.Context, db *sql.DB, opts Options) (*Store, error) {
	return open(ctx, db, postgres, opts)
}

// SQLite is like [Postgres] for an SQLite database. It waits for up to 10 seconds
// while another connection has the database locked. Write-ahead logging
// (PRAGMA journal_mode=WAL) makes that rarer, and writes faster.
//
// Each connection to ":memory:" is a database of its own, so give such a db
// SetMaxOpenConns(1).
func SQLite(ctx context.Context, db *sql.DB, opts Options) (*Store, error) {
	return open(ctx, db, sqlite, opts)
}

var tableName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,47}$`)

func open(ctx context.Context, db *sql.DB, d dialect, opts Options) (*Store, error) {
	table := cmp.Or(opts.Table, "patchbay_store")
	switch {
	case db == nil:
		return nil, errors.New("sqlstore: no database given")
	case !tableName.MatchString(table):
		return nil, fmt.Errorf("sqlstore: the table's name %q does not match %s", table, tableName)
	}
	s := &Store{db: newDatabase(db, d, table)}
	if err := s.db.migrate(ctx); err != nil {
		return nil, fmt.Errorf("sqlstore: preparing the table %s: %w", table, err)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	if every := cmp.Or(opts.SweepEvery, time.Minute); every > 0 {
		s.sweeping.Go(func() { s.sweepUntil(ctx, every, contain.Logger(opts.Logger)) })
	}
	return s, nil
}

// Close ends the sweeping. The database stays the caller's to close.
func (s *Store) Close() error {
	s.stop()
	s.sweeping.Wait()
	return nil
}

const (
	live = `(expires IS NULL OR expires > {now})`

	getItem  = `SELECT value, revision FROM {table} WHERE id = $1 AND ` + live
	listKeys = `SELECT id, long_key FROM {table} WHERE id >= $1 AND id < $2 AND ` + live

	putAlways = `INSERT INTO {table} (id, value, revision, expires, long_key) VALUES ($1, $2, $3, {now} + $4, $5)
		ON CONFLICT (id) DO UPDATE SET value = excluded.value, revision = excluded.revision, expires = excluded.expires`
	putIfAbsent   = putAlways + ` WHERE {table}.expires <= {now}`
	putIfRevision = `UPDATE {table} SET value = $2, revision = $3, expires = {now} + $4 WHERE id = $1 AND revision = $5 AND ` + live

	deleteAlways     = `DELETE FROM {table} WHERE id = $1`
	deleteIfRevision = deleteAlways + ` AND revision = $2 AND ` + live
	deleteExpired    = `DELETE FROM {table} WHERE expires <= {now} AND id IN (SELECT id FROM {table} WHERE expires <= {now} LIMIT $1 {skip locked})`
)

// indexedBytes is how much of a key is in the index. PostgreSQL takes about
// 2,700 bytes.
const indexedBytes = 512

// identify returns the primary key of key's row, and key itself unless that says
// it all. The leading slash keeps an ID from being empty, which some drivers
// store as NULL.
func identify(key string) (id, long []byte) {
	if len(key) <= indexedBytes {
		return []byte("/" + key), nil
	}
	sum := sha256.Sum256([]byte(key))
	return append([]byte("/"+key[:indexedBytes]), sum[:]...), []byte(key)
}

// span returns the IDs between which those of all keys with the prefix lie.
func span(prefix string) (from, below []byte) {
	from, _ = identify(prefix[:min(len(prefix), indexedBytes)])
	below = slices.Clone(from)
	for below[len(below)-1] == 0xff {
		below = below[:len(below)-1]
	}
	below[len(below)-1]++
	return from, below
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) (item store.Item, err error) {
	id, _ := identify(key)
	err = s.db.try(ctx, func() error {
		return s.db.QueryRowContext(ctx, s.db.expand(getItem), id).Scan(&item.Value, &item.Revision)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return store.Item{}, store.ErrNotFound
	}
	return item, wrap(err)
}

// Put implements [store.Store]. The TTL is rounded up to a millisecond.
func (s *Store) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	if err := opts.Validate(); err != nil {
		return "", err
	}
	id, long := identify(key)
	revision := rand.Text()
	millis := sql.NullInt64{Int64: (opts.TTL - 1).Milliseconds() + 1, Valid: opts.TTL > 0}
	var n int64
	var err error
	switch {
	case opts.IfRevision != "":
		n, err = s.db.change(ctx, putIfRevision, id, value, revision, millis, string(opts.IfRevision))
	case opts.IfAbsent:
		n, err = s.db.change(ctx, putIfAbsent, id, value, revision, millis, long)
	default:
		n, err = s.db.change(ctx, putAlways, id, value, revision, millis, long)
	}
	switch {
	case err != nil:
		return "", wrap(err)
	case n == 0:
		return "", store.ErrConflict
	}
	return store.Revision(revision), nil
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, key string, opts store.DeleteOptions) error {
	id, _ := identify(key)
	if opts.IfRevision == "" {
		_, err := s.db.change(ctx, deleteAlways, id)
		return wrap(err)
	}
	n, err := s.db.change(ctx, deleteIfRevision, id, string(opts.IfRevision))
	if err == nil && n == 0 {
		return store.ErrConflict
	}
	return wrap(err)
}

// Keys implements [store.Store]. It reads one range of the primary key.
func (s *Store) Keys(ctx context.Context, prefix string) (keys []string, err error) {
	from, below := span(prefix)
	err = s.db.try(ctx, func() error {
		rows, err := s.db.QueryContext(ctx, s.db.expand(listKeys), from, below)
		if err != nil {
			return err
		}
		defer rows.Close()
		for keys = nil; rows.Next(); {
			var id, long []byte
			if err := rows.Scan(&id, &long); err != nil {
				return err
			}
			if key := cmp.Or(string(long), string(id[1:])); strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
		return rows.Err()
	})
	if err != nil {
		return nil, wrap(err)
	}
	slices.Sort(keys)
	return keys, nil
}

// Sweep removes the rows that have expired, and counts them. It goes in batches,
// so that it holds up no write for long, and several processes may sweep at once.
func (s *Store) Sweep(ctx context.Context) (removed int64, err error) {
	const batch = 1000
	for {
		n, err := s.db.change(ctx, deleteExpired, batch)
		if removed += n; err != nil || n < batch {
			return removed, wrap(err)
		}
	}
}

func (s *Store) sweepUntil(ctx context.Context, every time.Duration, log *slog.Logger) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if _, err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
				log.WarnContext(ctx, "expired rows were not removed", "error", err)
			}
		}
	}
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sqlstore: %w", err)
}
