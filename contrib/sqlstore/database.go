package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/patchbay/patchbay/store"
)

// A dialect is what differs between the databases.
type dialect struct {
	placeholder string // before a parameter's number
	bytes       string // the type
	now         string // in milliseconds since 1970
	skipLocked  string
	// lockSchema keeps out other processes' migrations until the transaction ends.
	lockSchema string
	// oneWriter says that a write locks the whole database, and that whoever finds
	// it locked must try again.
	oneWriter bool
}

var (
	postgres = dialect{
		placeholder: "$", bytes: "BYTEA", skipLocked: "FOR UPDATE SKIP LOCKED",
		now:        "CAST(floor(extract(epoch FROM statement_timestamp()) * 1000) AS BIGINT)",
		lockSchema: "SELECT pg_advisory_xact_lock(8097881640839504249)", // any number that all replicas agree on
	}
	sqlite = dialect{
		placeholder: "?", bytes: "BLOB", oneWriter: true,
		now: "CAST(round((julianday('now') - 2440587.5) * 86400000) AS BIGINT)",
	}
)

// A database runs statements on one table in one dialect.
type database struct {
	*sql.DB
	dialect
	expand  func(statement string) string
	writing chan struct{} // queues this process's writes if there can be only one
}

func newDatabase(db *sql.DB, d dialect, table string) *database {
	return &database{DB: db, dialect: d, writing: make(chan struct{}, 1), expand: strings.NewReplacer(
		"{table}", `"`+table+`"`, "{versions}", table+"_version", "{index}", table+"_expires",
		"$", d.placeholder, "{bytes}", d.bytes, "{now}", d.now, "{skip locked}", d.skipLocked,
	).Replace}
}

// change runs a statement, and counts the rows that it changed.
func (d *database) change(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	if d.oneWriter {
		select {
		case d.writing <- struct{}{}:
			defer func() { <-d.writing }()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	err = d.try(ctx, func() error {
		result, err := d.ExecContext(ctx, d.expand(statement), args...)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows, err
}

// try repeats op while SQLite says that it is locked, in which case op has done
// nothing. The drivers have only its wording in common.
func (d *database) try(ctx context.Context, op func() error) error {
	giveUp := time.Now().Add(10 * time.Second)
	for {
		err := op()
		if err == nil || !d.oneWriter || !strings.Contains(err.Error(), "is locked") || time.Now().After(giveUp) {
			return err
		}
		select {
		case <-time.After(rand.N(5 * time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// migrations[i] takes the tables from version i to the next.
var migrations = [][]string{{
	`CREATE TABLE {table} (id {bytes} PRIMARY KEY, revision TEXT NOT NULL, expires BIGINT, long_key {bytes}, value {bytes})`,
	`CREATE INDEX {index} ON {table} (expires) WHERE expires IS NOT NULL`,
}}

const getVersion = `SELECT coalesce(max(version), 0) FROM {versions}`

// migrate brings the tables to the newest version.
func (d *database) migrate(ctx context.Context) error {
	// Tables that are up to date need neither the lock nor the right to create any.
	var version int
	if d.QueryRowContext(ctx, d.expand(getVersion)).Scan(&version) == nil && version == len(migrations) {
		return nil
	}
	return d.try(ctx, func() error {
		tx, err := d.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := d.upgrade(ctx, tx); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	})
}

func (d *database) upgrade(ctx context.Context, tx *sql.Tx) error {
	run := func(statements ...string) error {
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, d.expand(statement)); err != nil {
				return err
			}
		}
		return nil
	}
	if d.lockSchema != "" {
		if err := run(d.lockSchema); err != nil {
			return err
		}
	}
	if err := run(`CREATE TABLE IF NOT EXISTS {versions} (version INTEGER PRIMARY KEY)`); err != nil {
		return err
	}
	var version uint
	if err := tx.QueryRowContext(ctx, d.expand(getVersion)).Scan(&version); err != nil {
		return err
	}
	if version > uint(len(migrations)) {
		return fmt.Errorf("%w: version %d, and this release reads %d", store.ErrNewerFormat, version, len(migrations))
	}
	for _, statements := range migrations[version:] {
		version++
		if err := run(append(statements, fmt.Sprintf(`INSERT INTO {versions} VALUES (%d)`, version))...); err != nil {
			return err
		}
	}
	return nil
}
