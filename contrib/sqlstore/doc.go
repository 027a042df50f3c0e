// Package sqlstore is a [store.Store] in PostgreSQL or SQLite. It uses
// database/sql, with the driver of your choice:
//
//	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
//	if err != nil {
//		return err
//	}
//	db.SetMaxOpenConns(20)
//	db.SetMaxIdleConns(20)
//	st, err := sqlstore.Postgres(ctx, db, sqlstore.Options{})
//	if err != nil {
//		return err
//	}
//	defer st.Close()
//
// Each operation is one statement, and expiry goes by the database's clock. A
// write is as durable as the database's configuration makes it.
package sqlstore
