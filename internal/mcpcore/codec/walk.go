package codec

import "iter"

// The functions in this file take JSON that is known to be valid. They allocate
// nothing, except for a member name that has escapes. The values that they
// return are parts of the input, without white space around them.

// Members yields the unquoted name and the value of each member of an object,
// duplicates included. For any other value it yields nothing.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if c := (cursor{data: object}); c.enter('{') {
			for c.more() && yield(c.name(), c.value()) {
			}
		}
	}
}

// Elements yields each element of an array. For any other value it yields nothing.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func(value []byte) bool) {
		if c := (cursor{data: array}); c.enter('[') {
			for c.more() && yield(c.value()) {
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
