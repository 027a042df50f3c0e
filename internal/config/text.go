package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"

	"github.com/patchbay/patchbay/mcp"
)

const (
	maxBytes = 32 << 20
	maxDepth = 512
)

// An Error is a mistake at one place in a config file. It never quotes
// the value of a setting that might be a secret.
type Error struct {
	File         string
	Line, Column int // from 1; the column counts characters
	Err          error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %v", e.File, e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// source is the content of a file as UTF-8, with "\n" ending each line.
type source struct {
	name string
	data []byte
}

func (t *source) errorAt(offset int, err error) *Error {
	before := t.data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return &Error{File: t.name, Line: 1 + bytes.Count(before, []byte("\n")), Column: 1 + utf8.RuneCount(line), Err: err}
}

func readSource(path string) (*source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: %w", path, &mcp.LimitError{Limit: "config file size in bytes", Max: maxBytes})
	}
	return decodeSource(path, data)
}

// decodeSource undoes what editors and shells do to a file: byte order
// marks, UTF-16, and line ends.
func decodeSource(name string, data []byte) (*source, error) {
	if len(data) >= 2 {
		// Without a mark, UTF-16 shows by the zero byte of its first character.
		little := data[1] == 0 || data[0] == 0xFF && data[1] == 0xFE
		if big := data[0] == 0 || data[0] == 0xFE && data[1] == 0xFF; big || little {
			decoded, err := unicode.UTF16(unicode.Endianness(little), unicode.IgnoreBOM).NewDecoder().Bytes(data)
			if err != nil {
				return nil, &Error{File: name, Line: 1, Column: 1, Err: err}
			}
			data = decoded
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	t := &source{name: name, data: append(data, '\n')} // which ends a final comment
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return t, nil
	}
	fault := bytes.IndexFunc(data, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return nil, t.errorAt(fault, errors.New("the file is neither UTF-8 nor UTF-16: save it as UTF-8"))
}

// offset returns where a line and a column in bytes are.
func (t *source) offset(line, column int) int {
	offset := 0
	for range line - 1 {
		offset += bytes.IndexByte(t.data[offset:], '\n') + 1
	}
	return max(0, min(offset+column-1, len(bytes.TrimRight(t.data, "\n"))))
}

// parseJSON reads the text as JSON with comments and trailing commas.
func (t *source) parseJSON() (*hujson.Value, error) {
	if offset := tooDeep(t.data); offset >= 0 {
		return nil, t.errorAt(offset, &mcp.LimitError{Limit: "config nesting in levels", Max: maxDepth})
	}
	root, err := hujson.Parse(t.data)
	if err == nil {
		return &root, nil
	}
	// The parser gives its position only in words.
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column)
	offset := t.offset(line, column)
	return nil, t.errorAt(offset, syntaxCause(errors.Unwrap(err), string(t.data[offset:])))
}

// syntaxCause rewords a parser error for a person, given the text from the
// fault on. The parser's own words would quote a bad string, secret or not.
func syntaxCause(err error, rest string) error {
	cause := fmt.Sprint(err)
	first, _ := utf8.DecodeRuneInString(rest)
	switch literal, isLiteral := strings.CutPrefix(cause, "invalid literal: "); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file ends too soon: a closing quote, bracket, brace or */ is missing")
	case isLiteral && first == '"' && strings.Contains(literal, "\n"):
		return errors.New("this string does not end on its line")
	case isLiteral && first == '"':
		return errors.New(`this string has a bad escape or a control character: write a backslash as \\ and a tab as \t`)
	case isLiteral, strings.ContainsRune("'‘’“”", first):
		return errors.New(`text must stand in straight double quotes ("); only numbers, true, false and null go without`)
	case strings.Contains(cause, "expecting ','"):
		return fmt.Errorf("a comma or a closing bracket is missing before %q", first)
	}
	return err
}

// tooDeep returns the offset at which nesting passes the limit, or -1. The
// parser recurses without one.
func tooDeep(data []byte) int {
	depth := 0
	skipTo := func(from int, end string) int {
		if n := bytes.Index(data[from:], []byte(end)); n >= 0 {
			return from + n + len(end) - 1
		}
		return len(data)
	}
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case c == '/' && bytes.HasPrefix(data[i:], []byte("//")):
			i = skipTo(i+2, "\n")
		case c == '/' && bytes.HasPrefix(data[i:], []byte("/*")):
			i = skipTo(i+2, "*/")
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return i
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return -1
}
