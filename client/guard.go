package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
)

// ErrForbiddenAddress is wrapped by the error of a request that a [Guard] refused.
var ErrForbiddenAddress = errors.New("the egress guard forbids addresses that are not public")

// guardDialTime bounds the attempt on one address, so that the next gets its turn.
const guardDialTime = 10 * time.Second

// Guard keeps a host that takes server URLs from its users from being pointed at
// its own network. The zero Guard allows public addresses only.
type Guard struct {
	// Allow lists networks that may be reached although they are not public.
	Allow []netip.Prefix
	// Resolve looks up a host name. The default is the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial connects to an IP address and port that passed the check. The default
	// is a [net.Dialer].
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// GuardedHTTPClient returns a client for [Endpoint] that refuses loopback,
// private, link-local and other special addresses. A nil guard is the zero Guard.
//
// The check is made for every connection, on the very address that is then
// dialled, so neither a redirect nor a changing DNS answer gets around it. The
// client ignores the proxy variables, since a proxy would dial in its place.
func GuardedHTTPClient(guard *Guard) *http.Client {
	var g Guard
	if guard != nil {
		g = *guard
		g.Allow = slices.Clone(g.Allow)
	}
	if g.Resolve == nil {
		g.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if g.Dial == nil {
		g.Dial = new(net.Dialer).DialContext
	}
	pool := httpclient.NewTransport()
	pool.Proxy, pool.DialContext = nil, g.dial
	return &http.Client{Transport: pool}
}

func (g *Guard) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	defer contain.Recover(&err) // net/http dials on a goroutine of its own
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	if literal, err := netip.ParseAddr(host); err == nil {
		addrs = []netip.Addr{literal}
	} else if addrs, err = g.Resolve(ctx, host); err != nil {
		return nil, err
	}
	// What a name resolves to is left out: it would map the network for the user.
	err = fmt.Errorf("dial %s: %w", host, ErrForbiddenAddress)
	for _, addr := range addrs {
		if addr = addr.Unmap(); !g.allows(addr) {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, guardDialTime)
		var conn net.Conn
		conn, err = g.Dial(attempt, network, net.JoinHostPort(addr.String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (g *Guard) allows(addr netip.Addr) bool {
	addr = addr.WithZone("") // a prefix never contains an address with a zone
	return within(addr, g.Allow...) || public(addr)
}

func within(addr netip.Addr, networks ...netip.Prefix) bool {
	return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func public(addr netip.Addr) bool {
	prefix := netip.MustParsePrefix
	if within(addr, prefix("64:ff9b::/96")) { // NAT64 leads to the IPv4 address at its end
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if addr.Is6() {
		return within(addr, prefix("2000::/3")) && !within(addr,
			prefix("2001::/23"), prefix("2002::/16"), // tunnels to any IPv4 address, and protocol use
			prefix("2001:db8::/32"), prefix("3fff::/20")) // documentation
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(addr,
		prefix("0.0.0.0/8"), prefix("240.0.0.0/4"), prefix("192.0.0.0/24"), // reserved
		prefix("100.64.0.0/10"),                                                     // carriers, overlay networks and some clouds' metadata
		prefix("168.63.129.16/32"),                                                  // Azure's platform services
		prefix("198.18.0.0/15"),                                                     // benchmarks
		prefix("192.0.2.0/24"), prefix("198.51.100.0/24"), prefix("203.0.113.0/24")) // documentation
}
