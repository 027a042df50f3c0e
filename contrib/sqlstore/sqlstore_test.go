package sqlstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/store/storetest"
)

func TestPostgres(t *testing.T) { testDatabase(t, startPostgres(t), "postgres") }
func TestSQLite(t *testing.T)   { testDatabase(t, sqliteFile(t), "sqlite") }

func testDatabase(t *testing.T, address, kind string) {
	db, d := connect(t, address)
	fresh := func(t *testing.T, opts Options) *Store {
		opts.Table = "t" + strings.ToLower(rand.Text())
		return must(openAt(t, address, opts))
	}
	rows := func(s *Store) (n int) {
		_ = s.db.QueryRow(s.db.expand(`SELECT count(*) + 1 FROM {table}`)).Scan(&n) // -1 while it is locked
		return n - 1
	}

	storetest.Run(t, func(t *testing.T) store.Store { return fresh(t, Options{}) })

	t.Run("ReplicasStartTogether", func(t *testing.T) {
		var replicas sync.WaitGroup
		for i := range 12 {
			replicas.Go(func() {
				s, err := openAt(t, address, Options{Table: "user"}) // a word of SQL's
				if err == nil {
					_, err = s.Put(t.Context(), fmt.Sprint(i), nil, store.PutOptions{})
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
		if n := rows(must(openAt(t, address, Options{Table: "user"}))); n != 12 {
			t.Errorf("%d of 12 writes are there", n)
		}
	})

	t.Run("Versions", func(t *testing.T) {
		must(db.Exec(string(must(os.ReadFile("testdata/" + kind + "-v1.sql")))))
		s := must(openAt(t, address, Options{Table: "sample"}))
		item, keys := must(s.Get(t.Context(), "key")), must(s.Keys(t.Context(), ""))
		if string(item.Value) != "value" || item.Revision != "R1" || len(keys) != 1 {
			t.Errorf("version 1 reads as %q, with the keys %q", item, keys)
		}
		must(db.Exec(`INSERT INTO sample_version VALUES (2)`))
		if _, err := openAt(t, address, Options{Table: "sample"}); !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("opening version 2: %v", err)
		}
		must(db.Exec(`CREATE TABLE orders (n INTEGER)`))
		for _, table := range []string{"orders", `a"; DROP TABLE orders; --`, strings.Repeat("a", 49)} {
			if _, err := openAt(t, address, Options{Table: table}); err == nil {
				t.Errorf("the table %q was taken for a store", table)
			}
		}
	})

	t.Run("LongAndBinaryKeys", func(t *testing.T) {
		s, stem := fresh(t, Options{}), ""
		for len(stem) < 20_000 { // too random for an index to compress
			stem += rand.Text()
		}
		all := []string{stem[:indexedBytes], stem[:indexedBytes+1], stem + "a", stem + "b", "\xff", "\xff\xff", "\xff\xffz"}
		for _, key := range all {
			must(s.Put(t.Context(), key, []byte(key), store.PutOptions{IfAbsent: true}))
		}
		for prefix, want := range map[string][]string{"": all, all[0]: all[:4], stem: all[2:4], all[3]: all[3:4], "\xff\xff": all[5:]} {
			if got := must(s.Keys(t.Context(), prefix)); !slices.Equal(got, want) {
				t.Errorf("a prefix of %d bytes has %d keys, want %d", len(prefix), len(got), len(want))
			}
		}
	})

	t.Run("SweepsAndListsThroughIndexes", func(t *testing.T) {
		s := fresh(t, Options{SweepEvery: -1})
		id := map[dialect]string{postgres: `convert_to('/' || i, 'UTF8')`, sqlite: `CAST('/' || i AS BLOB)`}[d]
		must(db.Exec(s.db.expand(`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
			INSERT INTO {table} (id, revision, expires) SELECT ` + id + `, 'R', CASE WHEN i <= 2500 THEN 1 END FROM n`)))
		if n := must(s.Sweep(t.Context())); n != 2500 || rows(s) != 17500 {
			t.Errorf("%d rows were swept, and %d are left", n, rows(s))
		}
		must(db.Exec(s.db.expand(`ANALYZE {table}`)))
		from, below := span("1234")
		for statement, args := range map[string][]any{listKeys: {from, below}, deleteExpired: {1000}} {
			if plan := explain(t, s, statement, args...); strings.Contains(plan, "seq scan") || strings.Contains(plan, "scan t") || !strings.Contains(plan, "index") {
				t.Errorf("%s\nis run as\n%s", statement, plan)
			}
		}
	})

	t.Run("SweepsByItself", func(t *testing.T) {
		s := fresh(t, Options{SweepEvery: 10 * time.Millisecond})
		must(s.Put(t.Context(), "lasting", nil, store.PutOptions{TTL: time.Hour}))
		must(s.Put(t.Context(), "brief", nil, store.PutOptions{TTL: time.Millisecond}))
		for giveUp := time.Now().Add(time.Minute); rows(s) != 1; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(giveUp) {
				t.Fatalf("%d rows are left", rows(s))
			}
		}
		must(s.Get(t.Context(), "lasting"))
	})
}

func explain(t *testing.T, s *Store, statement string, args ...any) (plan string) {
	var line, unused string
	verb, columns := "EXPLAIN ", []any{&line}
	if s.db.dialect == sqlite {
		verb, columns = "EXPLAIN QUERY PLAN ", []any{&unused, &unused, &unused, &line}
	}
	rows := must(s.db.Query(verb+s.db.expand(statement), args...))
	defer rows.Close()
	for rows.Next() && rows.Scan(columns...) == nil {
		plan += strings.ToLower(line) + "\n"
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return plan
}
