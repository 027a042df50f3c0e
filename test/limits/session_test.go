package limits

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/session/search"
	"github.com/patchbay/patchbay/store"
)

// crashing is a server that stays up for a while each time, and notes its starts.
type crashing struct {
	life   time.Duration
	mu     sync.Mutex
	starts []time.Time
}

func (c *crashing) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c.mu.Lock()
	c.starts = append(c.starts, time.Now())
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, c.life)
	defer cancel()
	return new(mcptest.Server).Serve(ctx, in, out)
}

// pauses returns the times for which the server was down.
func (c *crashing) pauses() (all []time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 1; i < len(c.starts); i++ {
		all = append(all, c.starts[i].Sub(c.starts[i-1])-c.life)
	}
	return all
}

func TestSupervisionDefaults(t *testing.T) {
	watch := func(t *testing.T, life time.Duration, supervision session.Supervision) []time.Duration {
		srv := &crashing{life: life}
		connect(t, host.Server{InProcess: srv, Supervision: supervision}, host.Options{})
		time.Sleep(8 * time.Minute)
		return srv.pauses()
	}
	onFakeClock(t, "a server that stays up long enough is never parked", func(t *testing.T) {
		if pauses := watch(t, 11*time.Second, session.Supervision{}); len(pauses) < 40 || slices.Max(pauses) > 200*time.Millisecond {
			t.Errorf("it was down for %v", pauses)
		}
	})
	onFakeClock(t, "one that does not is parked after five restarts", func(t *testing.T) {
		if pauses := watch(t, 9*time.Second, session.Supervision{}); len(pauses) < 6 || pauses[4] > 3*time.Second || pauses[5] != 5*time.Minute {
			t.Errorf("it was down for %v", pauses)
		}
	})
	onFakeClock(t, "the pause stops doubling", func(t *testing.T) {
		pauses := watch(t, time.Second, session.Supervision{MaxRestarts: 1000})
		if longest := slices.Max(pauses); len(pauses) < 15 || longest < 15*time.Second || longest > 30*time.Second {
			t.Errorf("it was down for %v", pauses)
		}
	})
}

func TestAuditedArguments(t *testing.T) {
	for size, kept := range map[int]bool{4*kib - 20: true, 4 * mib: false} {
		var record bytes.Buffer
		s := connect(t, scripted(stateless, mcptest.Respond("done")), host.Options{Audit: session.Audit{Logger: slog.New(slog.NewJSONHandler(&record, nil))}})
		wantOK(t, s.Call(t.Context(), "s:t", map[string]string{"a": text(size)}))
		if s.Close(); strings.Contains(record.String(), text(size)) != kept || !strings.Contains(record.String(), text(4000)) || record.Len() > 5*kib {
			t.Errorf("%d bytes of arguments gave a record of %d", size, record.Len())
		}
	}
}

func TestSearchReadsTheStartOfAText(t *testing.T) {
	for size, found := range map[int]bool{16*kib - 20: true, 16 * mib: false} {
		long := strings.Repeat(" ", size) + "walrus"
		inField, err1 := search.New([]search.Document{{ID: "a", Description: long}}).Search(t.Context(), "walrus", 1)
		inQuery, err2 := search.New([]search.Document{{ID: "a", Description: "walrus"}}).Search(t.Context(), "x"+long, 1)
		if err := errors.Join(err1, err2); err != nil || (len(inField) > 0) != found || (len(inQuery) > 0) != found {
			t.Errorf("after %d bytes: %v, %v, %v", size, inField, inQuery, err)
		}
	}
}

func TestConfigDefaults(t *testing.T) {
	load := func(t *testing.T, config string) error {
		dir := t.TempDir()
		check(os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
		opts, err := host.LoadConfig(filepath.Join(dir, "config.json"), nil)
		if err != nil {
			return err
		}
		return opts.Servers[0].Err
	}
	try(t,
		trial{"config nesting", 512, 512, 1_000_000, func(t *testing.T, n int) error {
			return load(t, `{"servers":{"s":{"command":"x"}},"other":`+nested(n-1)+`}`)
		}},
		trial{"config nesting", 512, 512, 100_000, func(t *testing.T, n int) error {
			return load(t, strings.Repeat("a.", n-1)+"a = 1\n[mcp_servers.s]\ncommand = 'x'")
		}},
		trial{"servers times its rules", 200_000, 199, 4000, func(t *testing.T, n int) error {
			return load(t, `{"mcp":{"excluded":[`+series(`"x%d"`, n)+`]},"servers":{`+series(`"s%d":{"command":"x"}`, 1000)+`}}`)
		}},
		trial{"TOML config file size", mib, mib - 100, 16 * mib, func(t *testing.T, n int) error {
			return load(t, "[mcp_servers.s]\ncommand = 'x'\n#"+text(n))
		}},
	)
}

func TestWhatAHostRemembersExpires(t *testing.T) {
	for life, lazy := range map[time.Duration]bool{24 * time.Hour: false, 30 * 24 * time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			memory := store.NewMemory()
			srv := server.New(server.Options{})
			defer srv.Close()
			web := &http.Client{Transport: direct{srv.Handler()}}
			srv.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
			s := connect(t, host.Server{URL: "http://localhost/", Required: true, Supervision: session.Supervision{Lazy: lazy}}, host.Options{Store: memory, HTTPClient: web})
			synctest.Wait()
			s.Close()
			wantLife(t, memory, life)
		})
	}
}

// direct answers requests from a handler, without a network.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r = r.Clone(r.Context())
	r.Host = r.URL.Host
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

// wantLife checks that what is in the store now stays for that long, and no longer.
func wantLife(t *testing.T, s store.Store, life time.Duration) {
	t.Helper()
	if time.Sleep(life - time.Minute); len(must(s.Keys(t.Context(), ""))) == 0 {
		t.Errorf("nothing is stored just before %s", life)
	}
	time.Sleep(2 * time.Minute)
	if keys := must(s.Keys(t.Context(), "")); len(keys) > 0 {
		t.Errorf("%q outlived %s", keys, life)
	}
}
