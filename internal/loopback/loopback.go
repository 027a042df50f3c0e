// Package loopback decides which hosts are this machine, and so may go without TLS.
package loopback

import (
	"net/netip"
	"strings"
)

// IsHost reports whether a host, given without port or brackets, is "localhost" or
// a loopback address. It looks nothing up: DNS can point any name at loopback.
func IsHost(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
