package line

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/patchbay/patchbay/mcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestReaderAgreesWithSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SampledFrom([]int{0, 1, 100, smallSize - 1, smallSize, smallSize + 1, chunkSize, smallSize + chunkSize, 3 * chunkSize})
		limit := sizes.Draw(t, "limit")
		var lines, want, got []string
		for i, size := range rapid.SliceOfN(sizes, 0, 8).Draw(t, "sizes") {
			text := strings.Repeat(string(rune('a'+i)), size)
			if size > 1 && rapid.Bool().Draw(t, "object") {
				text = "{" + text[1:]
			}
			if lines = append(lines, text); size > limit {
				want = append(want, "too long")
			} else if size > 0 {
				want = append(want, text)
			}
		}
		wrap := rapid.SampledFrom([]func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader}).Draw(t, "reads")
		r := NewReader(wrap(strings.NewReader(strings.Join(lines, "\n"))), limit)
		for {
			text, _, err := r.Next()
			if _, long := errors.AsType[*TooLongError](err); long {
				text = []byte("too long")
			} else if err != nil {
				break
			}
			got = append(got, string(text))
		}
		if !cmp.Equal(want, got) {
			t.Fatalf("got %.12q, want %.12q", got, want)
		}
	})
}

type filler struct{}

func (filler) Read(p []byte) (int, error) {
	for i := 0; i < len(p); i += copy(p[i:], p[:i]) {
		p[0] = 'x'
		i = max(i, 1)
	}
	return len(p), nil
}

func TestHugeLineIsCheap(t *testing.T) {
	for _, test := range []struct {
		head, tail, id string
		size           int64
	}{
		{`{"id":4,"result":"`, `"}`, "4", 1 << 30},
		{`{"result":"`, `","id":5}`, "5", 100 << 20},
		{`{"result":"`, `","id":5}`, "", 1 << 30},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := NewReader(io.MultiReader(strings.NewReader(test.head), io.LimitReader(filler{}, test.size), strings.NewReader(test.tail+"\r\nnext\r\n")), 64<<20)
		_, _, err := r.Next()
		long, _ := errors.AsType[*TooLongError](err)
		if _, named := errors.AsType[*mcp.LimitError](err); !named || string(long.ID) != test.id {
			t.Fatalf("%+v: got %v", test, err)
		}
		if next, _, err := r.Next(); string(next) != "next" {
			t.Errorf("the next line is %.20q, %v", next, err)
		}
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 400<<20 {
			t.Errorf("allocated %d MiB", spent>>20)
		}
	}
}

// TestWriterKeepsLinesWhole covers the platform's fast path and its portable twin.
func TestWriterKeepsLinesWhole(t *testing.T) {
	for _, portable := range []bool{false, true} {
		pr, pw, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var in io.Reader = pr
		var out io.Writer = pw
		if portable {
			in, out = bufio.NewReader(pr), io.MultiWriter(pw)
		}
		w := NewWriter(out, func(err error) { t.Error(err) })
		const senders, each = 8, 50
		line := func(sender, n int) []byte {
			return fmt.Appendf(nil, "%d %d %s", sender, n, bytes.Repeat([]byte{'x'}, 1+n*n*n))
		}
		var wg sync.WaitGroup
		for sender := range senders {
			wg.Go(func() {
				for n := range each {
					if err := w.send(line(sender, n), sender%2 == 0); err != nil {
						t.Error(err)
					}
				}
			})
		}
		r, next := NewReader(in, 1<<20), [senders]int{}
		for range senders * each {
			got, _, err := r.Next()
			if err != nil || !bytes.Equal(got, line(int(got[0]-'0'), next[got[0]-'0'])) {
				t.Fatalf("got %.20q, %v", got, err)
			}
			next[got[0]-'0']++
		}
		wg.Wait()
		w.Close()
		pw.Close()
		if _, _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: %v", err)
		}
		pr.Close()
	}
}

func TestWriterNeverBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pr, pw := io.Pipe()
		failures := 0
		w := NewWriter(pw, func(error) { failures++ })
		for w.Full() == nil {
			if err := w.Send(make([]byte, 1<<20)); err != nil {
				t.Fatal(err)
			}
		}
		full := w.Full()
		pr.Close()
		<-full
		w.Close()
		if err := w.Send([]byte("late")); err == nil || failures != 1 {
			t.Errorf("Send: %v, after %d failures", err, failures)
		}
	})
}
