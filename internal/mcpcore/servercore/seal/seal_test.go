package seal

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

var epoch = time.UnixMilli(1_000_000)

func newSealer(tb testing.TB, fill byte) *Sealer {
	s, err := New(bytes.Repeat([]byte{fill}, MinSecret))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestOpen(t *testing.T) {
	s := newSealer(t, 1)
	token, err := s.Seal([]byte("payload"), epoch, "ab", "c")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		sealer   *Sealer
		token    string
		now      time.Time
		bindings []string
		want     error
	}{
		"at its expiry":      {newSealer(t, 1), token, epoch, []string{"ab", "c"}, nil},
		"after it":           {s, token, epoch.Add(time.Millisecond), []string{"ab", "c"}, ErrExpired},
		"another key":        {newSealer(t, 2), token, epoch, []string{"ab", "c"}, ErrForeign},
		"bindings cut apart": {s, token, epoch, []string{"a", "bc"}, ErrForeign},
		"a line break":       {s, token + "\n", epoch, []string{"ab", "c"}, ErrForeign},
		"a newer format":     {s, "v2" + token[2:], epoch, []string{"ab", "c"}, ErrFormat},
	} {
		payload, err := c.sealer.Open(c.token, c.now, c.bindings...)
		if !errors.Is(err, c.want) || (string(payload) == "payload") != (c.want == nil) {
			t.Errorf("%s: got %q and %v, want the error %v", name, payload, err, c.want)
		}
	}
}

// FuzzOpen checks that a token opens, and that no change to it does.
func FuzzOpen(f *testing.F) {
	f.Add([]byte("payload"), "binding", uint(0), uint(0), "v1.")
	f.Add([]byte{}, "", uint(40), uint(1), "A")
	f.Add([]byte("x"), "y", uint(3), uint(1000), "")
	s := newSealer(f, 1)
	f.Fuzz(func(t *testing.T, payload []byte, binding string, at, cut uint, insert string) {
		token, err := s.Seal(payload, epoch, binding)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := s.Open(token, epoch, binding); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("got %q, %v", got, err)
		}
		size := uint(len(token))
		at = min(at, size)
		changed := token[:at] + insert + token[at+min(cut, size-at):]
		if _, err := s.Open(changed, epoch, binding); err == nil && changed != token {
			t.Fatalf("%q opens, but only %q was sealed", changed, token)
		}
	})
}
