package proc

import (
	"bufio"
	"cmp"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	tailLines = 20
	lineBytes = 1024
	// minSecret keeps values such as "1" or "true" from being blanked out.
	minSecret = 6
)

var (
	secretName  = regexp.MustCompile(`(?i)key|token|secret|passw|credential|auth|cookie|_pat$`)
	urlPassword = regexp.MustCompile(`://[^/:@]*:([^/@]+)@`)
	ansiSeq     = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
)

// tail drains standard error and keeps its last lines.
type tail struct {
	logger  *slog.Logger
	secrets []string // longest first, since one may contain another

	mu    sync.Mutex
	lines []string
}

func newTail(logger *slog.Logger, env []string) *tail {
	t := &tail{logger: logger}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if m := urlPassword.FindStringSubmatch(value); m != nil {
			value = m[1]
		} else if !secretName.MatchString(name) {
			continue
		}
		for part := range strings.Lines(value) {
			if part = strings.TrimSpace(part); len(part) >= minSecret {
				t.secrets = append(t.secrets, part)
			}
		}
	}
	slices.SortFunc(t.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return t
}

// drain reads r to its end. It keeps only the start of a very long line.
func (t *tail) drain(r io.Reader) {
	// The buffer is longer than what is kept, so that a secret which straddles
	// the cut is still recognised.
	br := bufio.NewReaderSize(r, 4*lineBytes)
	for continued := false; ; {
		line, more, err := br.ReadLine()
		if err != nil {
			return
		}
		if !continued {
			t.add(string(line))
		}
		continued = more
	}
}

func (t *tail) add(line string) {
	if line = t.clean(line); line == "" {
		return
	}
	t.mu.Lock()
	if len(t.lines) == tailLines {
		t.lines = slices.Delete(t.lines, 0, 1)
	}
	t.lines = append(t.lines, line)
	t.mu.Unlock()
	if t.logger != nil {
		t.logger.Info("server stderr", "line", line)
	}
}

func (t *tail) clean(line string) string {
	if strings.Contains(line, "\x1b") {
		line = ansiSeq.ReplaceAllString(line, "")
	}
	for _, secret := range t.secrets {
		line = strings.ReplaceAll(line, secret, "[redacted]")
	}
	if len(line) > lineBytes {
		line = line[:lineBytes] + "…"
	}
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, line), " ")
}

func (t *tail) last() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}

// Quote makes one short, harmless line of a server's output.
func Quote(text string) string { return new(tail).clean(strings.ToValidUTF8(text, "\ufffd")) }

// Quote is like the function, and also takes out the secrets in p's environment.
func (p *Process) Quote(text string) string { return p.tail.clean(strings.ToValidUTF8(text, "\ufffd")) }
