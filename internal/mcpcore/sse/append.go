package sse

import (
	"bytes"
	"strconv"
	"strings"
)

// AppendEvent appends e in wire form. Type, ID and Retry are left out when they
// are zero; the data field is always there, so an Event with only an ID primes
// a client to resume. No value can break out of its field: line breaks are
// dropped from Type and ID, and start a further data line in Data.
func AppendEvent(dst []byte, e Event) []byte {
	dst = appendField(dst, "event: ", e.Type)
	dst = appendField(dst, "id: ", strings.ReplaceAll(e.ID, "\x00", "")) // readers ignore an id that has one
	if e.Retry > 0 {
		dst = append(strconv.AppendInt(append(dst, "retry: "...), e.Retry.Milliseconds(), 10), '\n')
	}
	for data := e.Data; ; {
		end := lineEnd(data)
		dst = append(append(append(dst, "data: "...), data[:end]...), '\n')
		if end == len(data) {
			return append(dst, '\n')
		}
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			end++
		}
		data = data[end+1:]
	}
}

func appendField(dst []byte, prefix, value string) []byte {
	if value == "" {
		return dst
	}
	dst = append(dst, prefix...)
	for _, c := range []byte(value) {
		if c != '\r' && c != '\n' {
			dst = append(dst, c)
		}
	}
	return append(dst, '\n')
}
