package redis_test

import (
	"context"
	"log"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/contrib/redis"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/test/resumetest"
)

func TestResumeAcrossProcesses(t *testing.T) {
	resumetest.Run(t, func(t *testing.T) string { return startRedis(t) }, func(t *testing.T, address string) store.Store {
		return redis.New(connect(t, &goredis.Options{Addr: address}), nil)
	})
}

// A turn that one replica suspends, any other can resume. To move
// examples/webchat to a fleet, give it this store in place of its directory.
func Example_suspendedTurns() {
	ctx := context.Background()
	rdb := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:6379", ContextTimeoutEnabled: true})
	defer rdb.Close()
	shared := redis.New(rdb, &redis.Options{Prefix: "chatbot:"})

	model, err := openai.FromEnv(openai.Options{})
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.New(host.Options{Store: shared, Servers: []host.Server{{Name: "crm", URL: "https://crm.example/mcp"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	s, err := h.Connect(ctx, &host.SessionOptions{User: "user-1"})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{
		Provider: model,
		Store:    shared,
		Approve:  func(context.Context, agent.Call) error { return client.ErrSuspend },
	})
	if err != nil {
		log.Fatal(err)
	}
	if res, err := bot.Run(ctx, nil, llm.User("Close my oldest ticket"), nil); err == nil && res.Suspension != nil {
		log.Printf("turn %s waits for %d approvals", res.Suspension.ID, len(res.Suspension.Questions))
	}
}
