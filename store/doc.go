// Package store is the small key-value interface behind everything that
// outlives a connection: credentials, remembered catalogues, suspended turns,
// threads. Most programs only open a store and give it to their Host:
//
//	st, err := store.OpenDir("data")
//	...
//	h, err := host.New(host.Options{Servers: servers, Store: st})
//
// Each write has a [Revision], on which the next can be made conditional:
//
//	item, err := st.Get(ctx, key)
//	...
//	_, err = st.Put(ctx, key, next, store.PutOptions{IfRevision: item.Revision})
//	if errors.Is(err, store.ErrConflict) {
//		// Someone else wrote first, so read again.
//	}
//
// [Memory] serves one process and [Dir] the processes of one machine. The
// modules contrib/sqlstore and contrib/redis serve a fleet, and package storetest
// checks an implementation of your own.
package store
