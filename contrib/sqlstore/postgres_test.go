package sqlstore

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/patchbay/patchbay/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// startPostgres runs a PostgreSQL server on loopback until the test ends, and
// returns its address.
func startPostgres(tb testing.TB) string {
	tb.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // where Debian keeps it
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		testenv.Missing(tb, "PostgreSQL's initdb on PATH")
	}
	initdb := found[len(found)-1]
	dir := must(os.MkdirTemp("", "postgres")) // the test's own is closed to other users
	tb.Cleanup(func() { os.RemoveAll(dir) })
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(tb.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C")
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		unprivileged(tb, cmd)
		return cmd
	}
	if out, err := command(initdb, "-D", dir, "-U", "patchbay", "--auth=trust", "--no-sync").CombinedOutput(); err != nil {
		tb.Fatalf("initdb: %v\n%s", err, out)
	}
	var output strings.Builder
	for range 5 { // another process may take the port first
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		cmd := command(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", dir, "-h", "127.0.0.1", "-p", port, "-k", "")
		log := must(cmd.StderrPipe())
		if err := cmd.Start(); err != nil {
			tb.Fatal(err)
		}
		var draining sync.WaitGroup
		tb.Cleanup(func() { draining.Wait(); _ = cmd.Wait() })
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "ready to accept connections") {
				draining.Go(func() { _, _ = io.Copy(io.Discard, log) })
				return fmt.Sprintf("postgres://patchbay@%s/postgres?sslmode=disable", l.Addr())
			}
			output.WriteString(lines.Text() + "\n")
		}
	}
	tb.Fatalf("PostgreSQL does not start:\n%s", &output)
	return ""
}

func sqliteFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "store.db") }

// connect opens what startPostgres or sqliteFile returned.
func connect(tb testing.TB, address string) (*sql.DB, dialect) {
	driver, d := "sqlite", sqlite
	if strings.HasPrefix(address, "postgres:") {
		driver, d = "pgx", postgres
	}
	db := must(sql.Open(driver, address))
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	tb.Cleanup(func() { db.Close() })
	return db, d
}

func openAt(tb testing.TB, address string, opts Options) (*Store, error) {
	db, d := connect(tb, address)
	constructor := SQLite
	if d == postgres {
		constructor = Postgres
	}
	s, err := constructor(tb.Context(), db, opts)
	if err == nil {
		tb.Cleanup(func() { s.Close() })
	}
	return s, err
}
