package httpserver

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/loopback"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
)

// checkSite keeps web pages from reaching the server through a visitor's browser,
// and reports whether the request is still to be answered.
func (x *exchange) checkSite() bool {
	if !x.hostAllowed() {
		x.refuse(http.StatusForbidden, fmt.Errorf("the host %.100q is not among the server's allowed hosts", x.r.Host))
		return false
	}
	origin := x.header("Origin")
	if origin == "" {
		return true
	}
	if !listed(x.cfg.AllowedOrigins, origin) {
		u, err := url.Parse(origin)
		if err == nil && u.Host != "" && (strings.EqualFold(u.Host, x.r.Host) || loopback.IsHost(u.Hostname()) && loopback.IsHost(hostname(x.r.Host))) {
			return true
		}
		x.refuse(http.StatusForbidden, fmt.Errorf("the origin %.100q is not among the server's allowed origins", origin))
		return false
	}
	h := x.w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", header.SessionID+", WWW-Authenticate, Retry-After")
	if x.r.Method != http.MethodOptions {
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", x.header("Access-Control-Request-Headers"))
	x.w.WriteHeader(http.StatusNoContent)
	return false
}

// hostAllowed refuses a name that a stranger's DNS may have pointed here.
func (x *exchange) hostAllowed() bool {
	name := hostname(x.r.Host)
	if loopback.IsHost(name) || listed(x.cfg.AllowedHosts, name) || listed(x.cfg.AllowedHosts, x.r.Host) {
		return true
	}
	if auth := x.cfg.Auth; auth != nil && auth.Resource != "" {
		if u, err := url.Parse(auth.Resource); err == nil && strings.EqualFold(u.Hostname(), name) {
			return true
		}
	}
	local, ok := x.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if len(x.cfg.AllowedHosts) > 0 || !ok || local.IP.IsLoopback() {
		return false
	}
	// An address cannot be rebound, and a page that rebinds a name has no token.
	_, err := netip.ParseAddr(name)
	return err == nil || x.cfg.Auth != nil
}

func listed(list []string, value string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return entry == "*" || strings.EqualFold(strings.TrimSuffix(entry, "/"), value)
	})
}

func hostname(hostport string) string { return (&url.URL{Host: hostport}).Hostname() }
