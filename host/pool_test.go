package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// A census is a server that counts its connections.
type census struct {
	*server.Server
	open, ever atomic.Int64
}

func (c *census) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c.open.Add(1)
	c.ever.Add(1)
	defer c.open.Add(-1)
	return c.Server.Serve(ctx, in, out)
}

func (c *census) expect(t *testing.T, open, ever int64) {
	t.Helper()
	synctest.Wait()
	if c.open.Load() != open || c.ever.Load() != ever {
		t.Fatalf("%d connections are open and %d were made, want %d and %d", c.open.Load(), c.ever.Load(), open, ever)
	}
}

func newPool(t *testing.T, opts host.PoolOptions) (*host.Host, *host.Pool, *census) {
	c := &census{Server: newServer("a")}
	h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: c}}})
	p := must(h.NewPool(opts))
	t.Cleanup(func() { p.Close() })
	return h, p, c
}

func borrow(t *testing.T, p *host.Pool, opts host.SessionOptions) (*session.Session, func()) {
	s, release, err := p.Get(t.Context(), &opts)
	check(err)
	return s, release
}

func visit(t *testing.T, p *host.Pool, user string) {
	_, release := borrow(t, p, host.SessionOptions{User: user})
	release()
	release()
}

func TestPoolClosesOnlyIdleSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p, c := newPool(t, host.PoolOptions{Max: 3, MaxIdle: 2, IdleTime: time.Minute})
		_, release := borrow(t, p, host.SessionOptions{User: "held"})
		for _, user := range []string{"held", "a", "b", "a", "c", "a"} {
			visit(t, p, user)
		}
		c.expect(t, 3, 4) // b made room for c
		time.Sleep(time.Hour)
		c.expect(t, 1, 4)
		p.Drop("held")
		p.Close()
		c.expect(t, 1, 4)
		release()
		c.expect(t, 0, 4)
		if _, _, err := p.Get(t.Context(), nil); !errors.Is(err, client.ErrClosed) {
			t.Errorf("Get after Close: %v", err)
		}
	})
}

func TestFullPoolMakesCallersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p, c := newPool(t, host.PoolOptions{Max: 2, MaxIdle: 1})
		_, first := borrow(t, p, host.SessionOptions{User: "first"})
		_, second := borrow(t, p, host.SessionOptions{User: "second"})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _, err := p.Get(ctx, nil)
		if _, limited := errors.AsType[*mcp.LimitError](err); !limited || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Get on a full pool: %v", err)
		}
		var crowd sync.WaitGroup
		for i := range 60 {
			crowd.Go(func() { visit(t, p, fmt.Sprint(i)) })
		}
		c.expect(t, 2, 2)
		first()
		crowd.Wait()
		second()
		c.expect(t, 1, 62)
	})
}

func TestPoolFollowsOptionsAndApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, p, c := newPool(t, host.PoolOptions{})
		var racing sync.WaitGroup
		for range 8 {
			racing.Go(func() { visit(t, p, "ada") })
		}
		racing.Wait()
		c.expect(t, 1, 1)

		wide, releaseWide := borrow(t, p, host.SessionOptions{User: "ada"})
		defer releaseWide()
		narrow, releaseNarrow := borrow(t, p, host.SessionOptions{User: "ada", Policy: session.Policy{Allow: []string{}}})
		defer releaseNarrow()
		if len(names(wide)) == 0 || len(names(narrow)) != 0 {
			t.Errorf("the tools are %v and, with none allowed, %v", names(wide), names(narrow))
		}
		for i := range 20 {
			_, release := borrow(t, p, host.SessionOptions{User: "ada", Policy: session.Policy{Deny: []string{fmt.Sprint("a:", i)}}})
			release()
		}
		c.expect(t, 4, 22)

		if _, _, err := p.Get(t.Context(), &host.SessionOptions{Only: []string{"typo"}}); !errors.Is(err, session.ErrUnknownServer) {
			t.Errorf("Get with bad options: %v", err)
		}
		check(h.Apply(t.Context(), host.Options{}))
		wantNames(t, wide)
	})
}

func TestPoolSeesAChangeInAMapThatIsUsedAgain(t *testing.T) {
	_, p, _ := newPool(t, host.PoolOptions{})
	env := map[string]string{}
	opts := host.SessionOptions{User: "ada", Credentials: map[string]host.Credentials{"a": {Env: env}}}
	seen := map[*session.Session]bool{}
	for _, change := range []func(){
		func() {},
		func() { env["TOKEN"] = "new" },
		func() { opts.Credentials["a"] = host.Credentials{Token: "newer", Env: env} },
	} {
		change()
		s, release := borrow(t, p, opts)
		seen[s] = true
		release()
	}
	wantEqual(t, "Sessions", len(seen), 3)
}
