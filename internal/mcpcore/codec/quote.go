package codec

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// escapeOf gives the letter that follows the backslash in a two-byte escape.
var escapeOf = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	s = validUTF8(s)
	// The slack is for escapes and for what follows the string, so that a large
	// text is not copied again to make room for a closing brace.
	n, slack := plainPrefix(s), len(s)/16
	if n < len(s) {
		slack = len(s) / 4
	}
	dst = append(slices.Grow(dst, len(s)+slack+2), '"')
	for ; n < len(s); n = plainPrefix(s) {
		dst = append(dst, s[:n]...)
		if c := s[n]; escapeOf[c] != 0 {
			dst = append(dst, '\\', escapeOf[c])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
		if s = s[n+1:]; len(s) >= len(window{}) {
			dst, s = quoteBlocks(dst, s)
		}
	}
	return append(append(dst, s...), '"')
}

// quoteBlocks appends the escaped form of a beginning of s, and returns the rest.
// It stops near the end of s, and at a byte that needs a long escape.
func quoteBlocks(dst []byte, s string) (_ []byte, rest string) {
	for ; len(s) >= len(window{}); s = s[blockSize:] {
		dst = slices.Grow(dst, len(window{}))
		in := (*window)(unsafe.Pointer(unsafe.StringData(s))) // only read
		out := (*window)(dst[len(dst):cap(dst)])
		out.copyBlock(0, in, 0)
		added := 0
		for marks := in.specials(); marks != 0; marks &= marks - 1 {
			i := bits.TrailingZeros64(marks)
			letter := escapeOf[in[i]]
			if letter == 0 {
				return dst[:len(dst)+i+added], s[i:]
			}
			to := (i + added) & 0x7f
			out.copyBlock(to+1, in, i)
			out[to], out[to+1] = '\\', letter
			added++
		}
		dst = dst[:len(dst)+blockSize+added]
	}
	return dst, s
}

func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.Map(func(r rune) rune { return r }, s)
}
