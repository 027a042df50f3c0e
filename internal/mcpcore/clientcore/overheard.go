package clientcore

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

const (
	maxSamples = 5
	// sampleBytes is well over what is shown, so that a secret which straddles that
	// cut is still recognised.
	sampleBytes = 4096
	sentMark    = "; that was:\n  "
)

// overheard is what a server sent in place of an answer while it was starting.
// That is often the only sign of why the start failed.
type overheard struct {
	mu      sync.Mutex
	kinds   []string
	samples []string
	more    int
}

// overhear notes data, which came before a revision was agreed, unless it answers
// a request.
func (c *Conn) overhear(data []byte) {
	var kind string
	switch env, err := codec.Parse(data, c.cfg.Limits.Depth); {
	case bytes.Contains(bytes.ToLower(data[:min(len(data), sampleBytes)]), []byte("content-length:")):
		kind = "Content-Length headers, which are the framing of language servers and not of MCP"
	case bytes.IndexByte(data, 0) >= 0:
		kind = "binary data or UTF-16, where MCP has UTF-8"
	case c.Err() != nil: // only the end of the stream gave it up
		kind = "output with no newline at its end, though each message must end in one"
	case err == nil && (env.Result != nil || env.Error != nil):
		if c.asks(codec.Int(env.ID)) {
			return
		}
		kind = "an answer to no request, though it must repeat the request's id"
	case err == nil && env.Version != nil:
		kind = "requests or notifications of its own"
	case err != nil && string(bytes.TrimSpace(data)) == "{":
		kind = "JSON over several lines, though each message must be on one"
	default:
		kind = "output that is not a protocol message, which was skipped"
	}
	o := &c.overheard
	o.mu.Lock()
	defer o.mu.Unlock()
	fresh := !slices.Contains(o.kinds, kind)
	if fresh {
		o.kinds = append(o.kinds, kind)
	}
	if fresh || len(o.samples) < maxSamples {
		o.samples = append(o.samples, string(data[:min(len(data), sampleBytes)]))
	} else {
		o.more++
	}
}

// asks reports whether id is that of one of our requests.
func (c *Conn) asks(id int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return id > 0 && id <= c.lastID
}

// explain adds what was overheard to the error of a start that got no answer.
// quote makes a server's text safe to show.
func (o *overheard) explain(err error, quote func(string) string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.kinds) == 0 {
		return err
	}
	var lines []string
	for _, sample := range o.samples {
		lines = append(lines, quote(sample))
	}
	if o.more > 0 {
		lines = append(lines, fmt.Sprintf("(and %d more)", o.more))
	}
	head, stderr, found := strings.Cut(err.Error(), stderrMark)
	if found {
		stderr = stderrMark + stderr
	}
	return &reworded{head + "; the server sent " + strings.Join(o.kinds, ", and ") + sentMark + strings.Join(lines, "\n  ") + stderr, err}
}
