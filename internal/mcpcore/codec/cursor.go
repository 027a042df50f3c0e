package codec

import "bytes"

// A cursor moves through JSON that is known to be valid. It can go into a value
// without first finding its end, so a nested text is passed over only once.
type cursor struct {
	data []byte
	i    int
}

// enter steps into the next value, if that begins with opener.
func (c *cursor) enter(opener byte) bool {
	if c.i = space(c.data, c.i); c.i == len(c.data) || c.data[c.i] != opener {
		return false
	}
	c.i++
	return true
}

// more steps to the next item of an object or array or, after the last, out of it.
func (c *cursor) more() bool {
	switch c.i = space(c.data, c.i); c.data[c.i] {
	case '}', ']':
		c.i++
		return false
	case ',':
		c.i = space(c.data, c.i+1)
	}
	return true
}

// name reads the name of a member, and steps to its value.
func (c *cursor) name() (name []byte) {
	data, i := c.data, c.i
	end := i + 1 + plainPrefix(data[i+1:])
	if data[end] == '"' {
		name, end = data[i+1:end], end+1
	} else {
		end = skipString(data, i)
		name = UnquoteBytes(data[i:end])
	}
	c.i = space(data, space(data, end)+1)
	return name
}

// value reads a whole value.
func (c *cursor) value() []byte {
	start := c.i
	c.i = skipValue(c.data, start)
	return c.data[start:c.i:c.i]
}

func skipValue(data []byte, i int) int {
	switch data[i] {
	case '"':
		return skipString(data, i)
	case '{', '[':
		for depth := 0; ; i++ {
			switch data[i] {
			case '"':
				i = skipString(data, i) - 1
			case '{', '[':
				depth++
			case '}', ']':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
	}
	for data[i] > ' ' && data[i] != ',' && data[i] != '}' && data[i] != ']' {
		i++
	}
	return i
}

// skipString goes from quote to quote, until escaped ones come so thick that it
// pays to pass over them by the word.
func skipString(data []byte, i int) int {
	for crowded := 0; ; {
		gap := bytes.IndexByte(data[i+1:], '"')
		i += 1 + gap
		slashes := 0
		for data[i-1-slashes] == '\\' {
			slashes++
		}
		switch crowded++; {
		case slashes%2 == 0:
			return i + 1
		case gap > blockSize/2:
			crowded = 0
		case crowded > 2:
			i = skipEscapedQuotes(data, i+1) - 1
		}
	}
}

// skipEscapedQuotes passes over text from offset i, as long as each quote in it
// follows a single backslash. It also stops after a window without quotes.
func skipEscapedQuotes(data []byte, i int) int {
	for quotes := uint64(1); quotes != 0 && len(data)-i >= len(window{}); {
		in, before := (*window)(data[i:]), equal(word(data, i-2), '\\')<<48
		quotes = 0
		for n := 0; n < len(in); n += 8 {
			w := word(in[:], n)
			found, slashes := equal(w, '"'), equal(w, '\\')
			escaped := (slashes<<8 | before>>56) &^ (slashes<<16 | before>>48)
			if found&^escaped != 0 {
				return i + n
			}
			quotes, before = quotes|found, slashes
		}
		i += len(in)
	}
	return i
}
