package redis_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/contrib/redis"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startRedis runs a redis-server on loopback until the test ends, and returns
// its address.
func startRedis(t testing.TB) string {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		testenv.Missing(t, "redis-server on PATH")
	}
	var output strings.Builder
	for range 5 { // another process may take the port first
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		cmd := exec.CommandContext(t.Context(), program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept connections") {
				return l.Addr().String()
			}
			output.WriteString(lines.Text() + "\n")
		}
	}
	t.Fatalf("redis-server does not start:\n%s", &output)
	return ""
}

func connect(t testing.TB, opts *goredis.Options) *goredis.Client {
	client := goredis.NewClient(opts)
	t.Cleanup(func() { client.Close() })
	return client
}

func TestSuite(t *testing.T) {
	client := connect(t, &goredis.Options{Addr: startRedis(t)})
	// The subtests share the database, so this also shows that prefixes keep
	// stores apart, even prefixes that look like patterns.
	storetest.Run(t, func(t *testing.T) store.Store {
		return redis.New(client, &redis.Options{Prefix: "*[" + t.Name() + "]*"})
	})
}

func TestSuiteOverShards(t *testing.T) {
	ring := goredis.NewRing(&goredis.RingOptions{Addrs: map[string]string{"a": startRedis(t), "b": startRedis(t)}})
	defer ring.Close()
	storetest.Run(t, func(t *testing.T) store.Store { return redis.New(ring, &redis.Options{Prefix: t.Name() + ":"}) })
}

func TestUnreadableKeysAreReportedAndKept(t *testing.T) {
	client, ctx := connect(t, &goredis.Options{Addr: startRedis(t)}), t.Context()
	client.Set(ctx, "patchbay:string", "x", 0)
	client.HSet(ctx, "patchbay:partial", "version", 1, "revision", "R")
	client.HSet(ctx, "patchbay:foreign", "a", "b")
	client.HSet(ctx, "patchbay:newer", "version", 2)
	s := redis.New(client, nil)
	for key, want := range map[string]error{"string": store.ErrDamaged, "partial": store.ErrDamaged, "foreign": store.ErrDamaged, "newer": store.ErrNewerFormat} {
		before := client.Dump(ctx, "patchbay:"+key).Val()
		_, getErr := s.Get(ctx, key)
		_, putErr := s.Put(ctx, key, nil, store.PutOptions{})
		for _, err := range []error{getErr, putErr, s.Delete(ctx, key, store.DeleteOptions{})} {
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", key, err, want)
			}
		}
		if client.Dump(ctx, "patchbay:"+key).Val() != before {
			t.Errorf("%s changed", key)
		}
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	client := connect(t, &goredis.Options{Addr: startRedis(t)})
	var fields map[string]string
	data, err := os.ReadFile("testdata/item-v1.json")
	if err = errors.Join(err, json.Unmarshal(data, &fields)); err != nil {
		t.Fatal(err)
	}
	client.HSet(t.Context(), "patchbay:k", fields)
	if item, err := redis.New(client, nil).Get(t.Context(), "k"); err != nil || string(item.Value) != "hello" || item.Revision != "R1" {
		t.Errorf("got %+v, %v", item, err)
	}
}

// lossyConn loses the next reply once lose is set.
type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.lose.Swap(false) {
		return 0, io.EOF
	}
	return n, err
}

func TestAWriteWhoseReplyIsLostStillWins(t *testing.T) {
	var lose atomic.Bool
	s := redis.New(connect(t, &goredis.Options{Addr: startRedis(t), Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return lossyConn{conn, &lose}, err
	}}), nil)
	first, err := s.Put(t.Context(), "k", nil, store.PutOptions{})
	if err != nil {
		t.Fatal(err)
	}
	lose.Store(true)
	second, err := s.Put(t.Context(), "k", nil, store.PutOptions{IfRevision: first})
	if item, _ := s.Get(t.Context(), "k"); err != nil || item.Revision != second || lose.Load() {
		t.Errorf("Put = %q, %v; the key is at %q", second, err, item.Revision)
	}
}
