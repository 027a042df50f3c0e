package codec

import "math/bits"

// The functions in this file look at eight bytes at once. Each test leaves its
// answer for a byte in that byte's top bit.
const (
	ones = 0x0101010101010101
	tops = ones * 0x80
	lows = ones * 0x7f
)

type text interface{ string | []byte }

// word returns the eight bytes at offset i, the first in the lowest bits.
func word[T text](s T, i int) uint64 {
	b := s[i : i+8]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}

// equal marks the bytes of w that are c, which must be ASCII. Adding 0x7f carries
// into the top bit unless the rest of the byte is zero.
func equal(w uint64, c byte) uint64 { return tops &^ (w&lows ^ ones*uint64(c) + lows | w) }

// special marks the bytes that a JSON string cannot hold as they are: the quote,
// the backslash and control characters. Flipping bit 1 moves the quote next to the
// control characters, so that one addition finds them all.
func special(w uint64) uint64 {
	low := w & lows
	return tops &^ ((low^ones*2+ones*(0x80-0x21))&(low^ones*'\\'+lows) | w)
}

// plainPrefix counts the leading bytes that are not special.
func plainPrefix[T text](s T) int {
	i := 0
	for ; i+8 <= len(s); i += 8 {
		// Subtracting is cheaper than special, and exact up to the first mark.
		w := word(s, i)
		if found := (((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// Long text is taken a block at a time. Its special bytes become the bits of one
// number, and a loop over those bits costs the processor one wrong guess for the
// block, where searching costs it one for every escape.
const blockSize = 64

// A window is a block with room after it, so that a whole block can be copied
// from or to any place in the block, whatever length is really wanted.
type window [4 * blockSize]byte

// specials returns a bit for each special byte of the block, the first lowest.
func (w *window) specials() uint64 {
	// The multiplication gathers the eight top bits in the highest byte.
	at := func(i int) uint64 { return special(word(w[:], i)) * 0x0002040810204081 >> 56 << i }
	return at(0) | at(8) | at(16) | at(24) | at(32) | at(40) | at(48) | at(56)
}

// copyBlock copies a block of src to w. The offsets are below two blocks.
func (w *window) copyBlock(to int, src *window, from int) {
	// In quarters, since the compiler moves anything larger through the stack.
	d, s := (*[blockSize]byte)(w[to&0x7f:]), (*[blockSize]byte)(src[from&0x7f:])
	*(*[16]byte)(d[0:]) = [16]byte(s[0:])
	*(*[16]byte)(d[16:]) = [16]byte(s[16:])
	*(*[16]byte)(d[32:]) = [16]byte(s[32:])
	*(*[16]byte)(d[48:]) = [16]byte(s[48:])
}

// pastEscape clears the lowest bit of marks and the one above it: the backslash
// of an escape, and the character that it escapes.
func pastEscape(marks uint64) uint64 { return marks & ((marks ^ -marks) << 1) }
