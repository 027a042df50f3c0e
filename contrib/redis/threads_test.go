package redis_test

import (
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/patchbay/patchbay/contrib/redis"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/test/threadtest"
)

var inRedis = threadtest.Backend{Create: startRedis, Open: func(tb testing.TB, address string) store.Store {
	return redis.New(connect(tb, &goredis.Options{Addr: address}), nil)
}}

func TestKilledReplicas(t *testing.T)    { threadtest.Kill(t, inRedis) }
func BenchmarkTurnsInRedis(b *testing.B) { threadtest.Benchmark(b, inRedis) }
