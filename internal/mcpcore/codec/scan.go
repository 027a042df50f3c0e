// Package codec reads and writes JSON on the hot path: one validating pass over
// a message, walks over JSON that is known to be valid, and append-style
// encoding. Each fast path is fuzzed against the general decoder, which
// [Marshal] and [Unmarshal] give to everything else.
package codec

import (
	"fmt"
	"math/bits"

	"github.com/patchbay/patchbay/mcp"
)

// The default limits on one message.
const (
	DefaultMaxBytes = 64 << 20
	DefaultMaxDepth = 512
)

// deepest bounds any limit on nesting: the general decoder goes no further.
const deepest = 10000

// TooLarge is the error for a message of more than maxBytes.
func TooLarge(maxBytes int) error {
	return &mcp.LimitError{Limit: "message size in bytes", Max: int64(maxBytes)}
}

// SyntaxError reports that data is not JSON.
type SyntaxError struct{ Offset int }

func (e *SyntaxError) Error() string { return fmt.Sprintf("invalid JSON at byte %d", e.Offset) }

// Valid checks that data is one JSON value, nested at most maxDepth deep. Strings
// may hold invalid UTF-8. The error is a *SyntaxError or an *mcp.LimitError.
func Valid(data []byte, maxDepth int) error {
	s := scanner{data: data, maxDepth: min(maxDepth, deepest)}
	return s.finish(s.value(space(data, 0), 0))
}

// scanner validates JSON. Its methods take the offset at which something starts
// and return the offset after it, or -1 once they have set err.
type scanner struct {
	data     []byte
	maxDepth int
	err      error
}

func (s *scanner) fail(i int) int {
	s.err = &SyntaxError{Offset: i}
	return -1
}

// finish checks that only white space follows offset end.
func (s *scanner) finish(end int) error {
	if end >= 0 {
		if end = space(s.data, end); end < len(s.data) {
			s.fail(end)
		}
	}
	return s.err
}

// at returns the byte at offset i, or 0, which no rule accepts, past the end.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.data)) {
		return s.data[i]
	}
	return 0
}

func space(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

// value scans a value that lies within depth objects and arrays.
func (s *scanner) value(i, depth int) int {
	switch s.at(i) {
	case '"':
		return s.string(i)
	case '{':
		return s.container(i, depth+1, '}', nil)
	case '[':
		return s.container(i, depth+1, ']', nil)
	case 't':
		return s.literal(i, "true")
	case 'f':
		return s.literal(i, "false")
	case 'n':
		return s.literal(i, "null")
	}
	return s.number(i)
}

// container scans an object or array. If env is set, it gets the members.
func (s *scanner) container(i, depth int, closer byte, env *Envelope) int {
	if depth > s.maxDepth {
		s.err = &mcp.LimitError{Limit: "JSON nesting in levels", Max: int64(s.maxDepth)}
		return -1
	}
	if i = space(s.data, i+1); s.at(i) == closer {
		return i + 1
	}
	for {
		key, keyEnd := i, i
		if closer == '}' {
			if s.at(i) != '"' {
				return s.fail(i)
			}
			if keyEnd = s.string(i); keyEnd < 0 {
				return -1
			}
			if i = space(s.data, keyEnd); s.at(i) != ':' {
				return s.fail(i)
			}
			i = space(s.data, i+1)
		}
		end := s.value(i, depth)
		if end < 0 {
			return -1
		}
		if env != nil {
			env.set(UnquoteBytes(s.data[key:keyEnd]), s.data[i:end:end])
		}
		switch i = space(s.data, end); s.at(i) {
		case ',':
			i = space(s.data, i+1)
		case closer:
			return i + 1
		default:
			return s.fail(i)
		}
	}
}

func (s *scanner) string(i int) int {
	for i++; ; {
		i += plainPrefix(s.data[i:])
		switch s.at(i) {
		case '"':
			return i + 1
		case '\\':
		default:
			return s.fail(i)
		}
		switch c := s.at(i + 1); {
		case meaningOf[c] != 0:
			i = skipBlocks(s.data, i+2)
		case c == 'u' && hex4(s.data[i+2:]) >= 0:
			i += 6
		default:
			return s.fail(i)
		}
	}
}

// skipBlocks passes over plain bytes and two-byte escapes from offset i of a
// string. It stops at anything else, and near the end of data.
func skipBlocks(data []byte, i int) int {
	for len(data)-i >= len(window{}) {
		in, end := (*window)(data[i:]), 0
		for marks := in.specials(); marks != 0; marks = pastEscape(marks) {
			n := bits.TrailingZeros64(marks)
			if in[n] != '\\' || meaningOf[in[n+1]] == 0 {
				return i + n
			}
			end = n + 2
		}
		i += max(end, blockSize)
	}
	return i
}

func (s *scanner) literal(i int, word string) int {
	if end := i + len(word); end <= len(s.data) && string(s.data[i:end]) == word {
		return end
	}
	return s.fail(i)
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		if i++; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

// digits scans one digit or more.
func (s *scanner) digits(start int) int {
	i := start
	for s.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return s.fail(i)
	}
	return i
}
