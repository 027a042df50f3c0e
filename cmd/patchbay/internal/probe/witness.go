package probe

import (
	"io"
	"net/http"
	"regexp"
	"sync"
)

const witnessBytes = 64 << 10

var jsonRPC = regexp.MustCompile(`"jsonrpc"\s*:\s*"2\.0"`)

// A witness keeps the start of what came in 2xx replies. The client is tolerant,
// and takes a placeholder's {"error":"starting"} for a server's answer.
type witness struct {
	*http.Transport

	mu   sync.Mutex
	seen []byte
}

func (w *witness) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.Transport.RoundTrip(req)
	if err == nil && resp.StatusCode/100 == 2 {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, w), resp.Body}
	}
	return resp, err
}

func (w *witness) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, data[:min(len(data), witnessBytes-len(w.seen))]...)
	return len(data), nil
}

// testify reports whether there was any such reply, and whether one was JSON-RPC.
func (w *witness) testify() (replied, rpc bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.seen) > 0, jsonRPC.Match(w.seen)
}
