package sqlstore

import (
	"testing"

	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/test/threadtest"
)

func openStore(tb testing.TB, address string) store.Store {
	return must(openAt(tb, address, Options{}))
}

var (
	inPostgres = threadtest.Backend{Create: startPostgres, Open: openStore}
	inSQLite   = threadtest.Backend{Open: openStore, Create: func(tb testing.TB) string {
		return sqliteFile(tb) + "?_pragma=journal_mode(WAL)"
	}}
)

func TestKilledReplicasOnPostgres(t *testing.T) { threadtest.Kill(t, inPostgres) }
func TestKilledReplicasOnSQLite(t *testing.T)   { threadtest.Kill(t, inSQLite) }

func BenchmarkTurnsInPostgres(b *testing.B) { threadtest.Benchmark(b, inPostgres) }
func BenchmarkTurnsInSQLite(b *testing.B)   { threadtest.Benchmark(b, inSQLite) }
