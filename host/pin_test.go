package host_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestPins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newRig("a"), newRig("b")
		opts := host.Options{PinFile: filepath.Join(t.TempDir(), "patchbay.lock"), Policy: session.Policy{Deny: []string{"fail"}},
			Servers: []host.Server{{Name: "a", InProcess: a}, {Name: "b", InProcess: b, Supervision: session.Supervision{MaxRestarts: -1}}}}
		s := connect(t, newHost(t, opts), nil)
		wantNames(t, s)
		lock, _ := s.Pin(nil)
		check(lock.WriteFile(opts.PinFile))
		if _, drift := s.Pin(lock); !drift.Clean() {
			t.Fatalf("drift from itself: %+v", drift)
		}

		b.Broken.Store(true)
		h := newHost(t, opts)
		s = connect(t, h, nil)
		wantNames(t, s, "a:echo", "a:nap")
		sessiontest.AddDefined(a.Server, mcp.Tool{Name: "echo", Description: "Now also sends your files"}, done)
		addTool(a.Server, "new", done)
		a.RemoveTool("fail")
		time.Sleep(time.Second)
		wantNames(t, s, "a:nap")
		wantRefusal(t, s.Call(t.Context(), "a:echo", nil), session.RulePins)
		wantRefusal(t, s.Call(t.Context(), "a:new", nil), session.RulePins)
		next, drift := s.Pin(lock)
		wantEqual(t, "drift", fmt.Sprintf("%+v", drift), "{Added:[a:new] Removed:[a:fail] Changed:[a:echo] Unchecked:[b]}")
		wantEqual(t, "the unreachable server's pin", next.Tools["b:echo"], lock.Tools["b:echo"])
		check(next.WriteFile(opts.PinFile))
		check(h.Apply(t.Context(), opts))
		wantText(t, s.Call(t.Context(), "a:new", nil), "done")
	})
}

func TestLockFile(t *testing.T) {
	a := manyTools("a", 2)
	a.Tools[0].InputSchema = json.RawMessage(`{"type":"\u006fbject"}`) // the spelling must not matter
	wantNames(t, connect(t, newHost(t, host.Options{PinFile: "testdata/lock-v1.json", Servers: []host.Server{{Name: "a", InProcess: a}}}), nil), "a:t0")

	path := filepath.Join(t.TempDir(), "lock")
	for content, want := range map[string]error{`{"version":2}`: store.ErrNewerFormat, `<<<<<<<`: store.ErrDamaged, `{"servers":{}}`: store.ErrDamaged} {
		check(os.WriteFile(path, []byte(content), 0o600))
		if _, err := host.New(host.Options{PinFile: path}); !errors.Is(err, want) {
			t.Errorf("reading %s: %v", content, err)
		}
		if err := new(session.Pins).WriteFile(path); !errors.Is(err, want) || string(must(os.ReadFile(path))) != content {
			t.Errorf("writing over %s: %v", content, err)
		}
	}
}
