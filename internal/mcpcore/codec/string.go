package codec

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// plainPrefix counts the leading bytes that a JSON string holds as they are: all
// but the quote, the backslash and control characters. It tests eight at a time.
func plainPrefix[T string | []byte](s T) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A subtraction borrows into the top bit of each byte that is too small.
		// Flipping bit 1 moves the quote next to the control characters.
		if found := (((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// AppendString appends s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	s = validUTF8(s)
	// The slack is for a few escapes and for what follows the string, so that a
	// large text is not copied again to make room for a closing brace.
	dst = append(slices.Grow(dst, len(s)+len(s)/16+2), '"')
	for {
		n := plainPrefix(s)
		dst = append(dst, s[:n]...)
		if n == len(s) {
			return append(dst, '"')
		}
		switch c := s[n]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
		s = s[n+1:]
	}
}

func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.Map(func(r rune) rune { return r }, s)
}

// IsString reports whether a valid JSON value is a string.
func IsString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// Unquote returns the text of a valid JSON string, or "" for any other value.
// Invalid UTF-8 and lone surrogates become U+FFFD.
func Unquote(value []byte) string {
	if !IsString(value) {
		return ""
	}
	rest := value[1 : len(value)-1]
	n := bytes.IndexByte(rest, '\\')
	if n < 0 {
		return validUTF8(string(rest))
	}
	var text strings.Builder
	text.Grow(len(rest))
	for ; n >= 0; n = bytes.IndexByte(rest, '\\') {
		text.Write(rest[:n])
		r, size := unescape(rest[n:])
		text.WriteRune(r)
		rest = rest[n+size:]
	}
	text.Write(rest)
	return validUTF8(text.String())
}

// UnquoteBytes is like [Unquote], for comparing names: a string without escapes
// is returned in place, with any invalid UTF-8 left in it.
func UnquoteBytes(value []byte) []byte {
	if !IsString(value) {
		return nil
	}
	if text := value[1 : len(value)-1]; bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return []byte(Unquote(value))
}

// unescape decodes the valid escape at the start of b, and returns its length.
func unescape(b []byte) (r rune, size int) {
	switch b[1] {
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	case 'u':
	default:
		return rune(b[1]), 2
	}
	if r = hex4(b[2:]); !utf16.IsSurrogate(r) {
		return r, 6
	}
	if len(b) >= 12 && b[6] == '\\' && b[7] == 'u' {
		if pair := utf16.DecodeRune(r, hex4(b[8:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return utf8.RuneError, 6
}

// hex4 returns the value of the four hexadecimal digits that start b, or -1.
func hex4(b []byte) rune {
	if len(b) < 4 {
		return -1
	}
	var r rune
	for _, c := range b[:4] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}
