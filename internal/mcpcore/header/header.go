// Package header names the HTTP headers of the protocol, and mirrors values of
// a request's body into them.
package header

import (
	"encoding/base64"
	"errors"
	"strings"
)

// The protocol's headers, in the canonical form of net/http, so that they can
// index an http.Header directly.
const (
	ProtocolVersion = "Mcp-Protocol-Version"
	SessionID       = "Mcp-Session-Id"
	Method          = "Mcp-Method"
	Name            = "Mcp-Name"
	ParamPrefix     = "Mcp-Param-"
	LastEventID     = "Last-Event-Id"
)

const base64Prefix, base64Suffix = "=?base64?", "?="

// Encode returns a header value that carries s unchanged: s itself where that
// is safe, or else its Base64 form between markers.
func Encode(s string) string {
	if _, wrapped := unwrap(s); !wrapped && plain(s) && strings.TrimSpace(s) == s && !strings.Contains(s, "\t") {
		return s
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(s)) + base64Suffix
}

// Decode undoes Encode. It refuses characters that had to be encoded, and bad Base64.
func Decode(value string) (string, error) {
	if !plain(value) {
		return "", errors.New("the value has characters that must be Base64-encoded")
	}
	payload, wrapped := unwrap(value)
	if !wrapped {
		return value, nil
	}
	data, err := base64.StdEncoding.Strict().DecodeString(payload)
	if err != nil {
		return "", errors.New("the value is not valid Base64")
	}
	return string(data), nil
}

// unwrap returns what stands between the markers. Where they overlap, that is
// something that will not decode.
func unwrap(s string) (payload string, wrapped bool) {
	if !strings.HasPrefix(s, base64Prefix) || !strings.HasSuffix(s, base64Suffix) {
		return "", false
	}
	return strings.TrimSuffix(s[len(base64Prefix):], base64Suffix), true
}

func plain(s string) bool {
	for i := range len(s) {
		if c := s[i]; c > '~' || c < ' ' && c != '\t' {
			return false
		}
	}
	return true
}

// IsToken reports whether s can be the name of a header.
func IsToken(s string) bool {
	for i := range len(s) {
		if c := s[i]; c <= ' ' || c > '~' || strings.IndexByte(`"(),/:;<=>?@[\]{}`, c) >= 0 {
			return false
		}
	}
	return s != ""
}
