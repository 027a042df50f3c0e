package codec

import (
	"bytes"
	"iter"
)

// The functions in this file take JSON that is known to be valid. They allocate
// nothing, except for a member name that has escapes. The values that they
// return are parts of the input, without white space around them.

// Members yields the unquoted name and the value of each member of an object,
// duplicates included. For any other value it yields nothing.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := open(object, '{'); i > 0; {
			var name, value []byte
			if name, value, i = nextMember(object, i); !yield(name, value) {
				return
			}
		}
	}
}

// Elements yields each element of an array. For any other value it yields nothing.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func(value []byte) bool) {
		for i := open(array, '['); i > 0; {
			var value []byte
			if value, i = nextValue(array, i); !yield(value) {
				return
			}
		}
	}
}

// Get follows a path of member names, and returns nil if it leads nowhere. Of
// duplicates it takes the last, as decoders do.
func Get(value []byte, path ...string) []byte {
	for _, want := range path {
		var found []byte
		for name, member := range Members(value) {
			if string(name) == want {
				found = member
			}
		}
		value = found
	}
	return value
}

// IsObject reports whether a value is an object.
func IsObject(value []byte) bool { return firstByte(value) == '{' }

// IsArray reports whether a value is an array. On a message that is not yet
// checked, it tells a batch.
func IsArray(value []byte) bool { return firstByte(value) == '[' }

// IsNull reports whether a value is null or absent.
func IsNull(value []byte) bool { return len(value) == 0 || firstByte(value) == 'n' }

func firstByte(data []byte) byte {
	if i := space(data, 0); i < len(data) {
		return data[i]
	}
	return 0
}

// open returns the offset of the first item in a container, or 0 if there is none.
func open(data []byte, opener byte) int {
	i := space(data, 0)
	if i == len(data) || data[i] != opener {
		return 0
	}
	if i = space(data, i+1); data[i] == '}' || data[i] == ']' {
		return 0
	}
	return i
}

func nextMember(data []byte, i int) (name, value []byte, next int) {
	end := i + 1 + plainPrefix(data[i+1:])
	if data[end] == '"' {
		name, end = data[i+1:end], end+1
	} else {
		end = skipString(data, i)
		name = UnquoteBytes(data[i:end])
	}
	value, next = nextValue(data, space(data, space(data, end)+1))
	return name, value, next
}

// nextValue returns the value at offset i, and the offset of the item after it
// or 0 if it was the last.
func nextValue(data []byte, i int) (value []byte, next int) {
	end := skipValue(data, i)
	value = data[i:end:end]
	if end = space(data, end); data[end] == ',' {
		next = space(data, end+1)
	}
	return value, next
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

func skipString(data []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(data[i+1:], '"')
		slashes := 0
		for data[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
}
