package codec

import (
	"bytes"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// meaningOf gives the byte that a two-byte escape stands for, by its second byte.
var meaningOf = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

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
	text := make([]byte, 0, len(rest))
	for ; n >= 0; n = bytes.IndexByte(rest, '\\') {
		r, size := unescape(rest[n:])
		text, rest = utf8.AppendRune(append(text, rest[:n]...), r), rest[n+size:]
		if size == 2 && len(rest) >= len(window{}) {
			text, rest = unquoteBlocks(text, rest)
		}
	}
	text = append(text, rest...)
	return validUTF8(unsafe.String(unsafe.SliceData(text), len(text))) // nothing else has text
}

// unquoteBlocks appends the text of a beginning of quoted to dst, which has room
// for all of it, and returns the rest. It stops near the end, and at a \u.
func unquoteBlocks(dst, quoted []byte) (_, rest []byte) {
	for len(quoted) >= len(window{}) {
		in, out := (*window)(quoted), (*window)(dst[len(dst):cap(dst)])
		out.copyBlock(0, in, 0)
		removed, end := 0, 0
		for marks := in.specials(); marks != 0; marks = pastEscape(marks) {
			i := bits.TrailingZeros64(marks)
			c := meaningOf[in[i+1]]
			if c == 0 {
				return dst[:len(dst)+i-removed], quoted[i:]
			}
			to := (i - removed) & 0x7f
			out.copyBlock(to, in, i+1)
			out[to] = c
			removed, end = removed+1, i+2
		}
		end = max(end, blockSize) // the last escape may straddle the block's end
		dst, quoted = dst[:len(dst)+end-removed], quoted[end:]
	}
	return dst, quoted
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
	if c := meaningOf[b[1]]; c != 0 {
		return rune(c), 2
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
