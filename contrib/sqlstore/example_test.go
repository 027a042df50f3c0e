package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/patchbay/patchbay/contrib/sqlstore"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/store"
)

func ExamplePostgres() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(20)
	db.SetMaxIdleConns(20)
	st, err := sqlstore.Postgres(context.Background(), db, sqlstore.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close()
	h, err := host.New(host.Options{Store: st}) // logins and threads are now in the database
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
}

func ExampleSQLite() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:") // or "chat.db?_pragma=journal_mode(WAL)"
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection to ":memory:" has a database of its own
	st, err := sqlstore.SQLite(ctx, db, sqlstore.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close()

	if _, err := st.Put(ctx, "greeting", []byte("hello"), store.PutOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(st.Keys(ctx, "greet"))
	// Output: [greeting] <nil>
}
