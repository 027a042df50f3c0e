// Package redis is a [store.Store] in Redis, for replicas on several machines:
//
//	rdb := goredis.NewClient(&goredis.Options{Addr: addr, ContextTimeoutEnabled: true})
//	defer rdb.Close()
//	h, err := host.New(host.Options{Servers: servers, Store: redis.New(rdb, nil)})
//
// A write is as durable as the server's configuration makes it. With
// asynchronous replication a failover can undo acknowledged writes.
package redis
