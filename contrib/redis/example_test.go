package redis_test

import (
	"log"

	goredis "github.com/redis/go-redis/v9"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/contrib/redis"
)

// Replicas that share a Redis share their users' logins.
func ExampleNew() {
	rdb := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:6379", ContextTimeoutEnabled: true})
	defer rdb.Close()
	shared := redis.New(rdb, &redis.Options{Prefix: "chatbot:"})

	if _, err := auth.New(auth.Options{Resource: "https://crm.example/mcp", User: "user-1", Store: shared}); err != nil {
		log.Fatal(err)
	}
}
