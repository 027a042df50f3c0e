package coding

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":           func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"identity, gzip": func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate":        func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"Deflate ":       func(w io.Writer) compressor { c, _ := flate.NewWriter(w, flate.BestSpeed); return c },
}

func decoded(name string, body io.Reader) *http.Response {
	resp := &http.Response{Header: http.Header{"Content-Encoding": {name}}, Body: io.NopCloser(body)}
	Decode(resp)
	return resp
}

// An event that was held back would leave the bubble deadlocked.
func TestEachEventArrivesBeforeTheNextIsWritten(t *testing.T) {
	for name, compress := range compressors {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			taken := make(chan struct{})
			go func() {
				defer w.Close()
				for range 2 { // parts
					c := compress(w)
					for _, end := range []func() error{c.Flush, c.Close} {
						_, _ = io.WriteString(c, "event")
						_ = end()
						<-taken
					}
				}
			}()
			resp := decoded(name, r)
			defer resp.Body.Close()
			body := resp.Body
			go func() {
				for got := make([]byte, 5); ; taken <- struct{}{} {
					if _, err := io.ReadFull(body, got); err != nil || string(got) != "event" {
						if !errors.Is(err, io.EOF) {
							t.Errorf("%s: got %q, %v", name, got, err)
						}
						return
					}
				}
			}()
			synctest.Wait()
		})
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for _, name := range []string{"br", "zstd", "gzip, br", "gzip", "deflate"} {
		resp := decoded(name, strings.NewReader("\xff is not compressed at all"))
		_, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), name) || !errors.Is(Failure(resp), err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("text"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for name, compress := range compressors {
			var packed bytes.Buffer
			c := compress(&packed)
			_, _ = c.Write(data)
			_ = c.Close()
			whole, garbage := decoded(name, &packed), decoded(name, bytes.NewReader(data))
			if got, err := io.ReadAll(whole.Body); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
			_, _ = io.CopyN(io.Discard, garbage.Body, 1<<20) // it must end, somehow
			_ = errors.Join(whole.Body.Close(), garbage.Body.Close())
		}
	})
}
