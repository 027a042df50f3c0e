package httpclient

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// What RFC 6265 asks a client to keep for one host.
const maxCookies, maxCookieBytes = 50, 4096

// cookies keeps what a server sets for the life of one connection: load balancers
// route protocol sessions by them. Every request of a connection goes to one
// origin, so no other ever sees them.
type cookies struct {
	jar atomic.Pointer[cookiejar.Jar] // nil until the server sets one

	mu   sync.Mutex
	kept []keptCookie // oldest first; the jar itself has no limit
}

type keptCookie struct {
	*http.Cookie
	from *url.URL
}

func (c *cookies) keep(from *url.URL, resp *http.Response) {
	if len(resp.Header["Set-Cookie"]) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jar.Load() == nil {
		jar, _ := cookiejar.New(nil) // it has no way to fail
		c.jar.Store(jar)
	}
	jar := c.jar.Load()
	for _, cookie := range resp.Cookies() {
		if len(cookie.Raw) > maxCookieBytes {
			continue
		}
		c.kept = slices.DeleteFunc(c.kept, func(k keptCookie) bool {
			return k.Name == cookie.Name && k.Path == cookie.Path && k.Domain == cookie.Domain && (k.Path != "" || k.from.Path == from.Path)
		})
		if len(c.kept) == maxCookies {
			oldest := c.kept[0]
			oldest.MaxAge = -1
			jar.SetCookies(oldest.from, []*http.Cookie{oldest.Cookie})
			c.kept = c.kept[1:]
		}
		c.kept = append(c.kept, keptCookie{cookie, from})
		jar.SetCookies(from, []*http.Cookie{cookie})
	}
}

// add returns h with the cookies for u. They replace configured ones of the same name.
func (c *cookies) add(u *url.URL, h http.Header) http.Header {
	jar := c.jar.Load()
	if jar == nil {
		return h
	}
	set := jar.Cookies(u)
	if len(set) == 0 {
		return h
	}
	var pairs []string
	for pair := range strings.SplitSeq(strings.Join(h["Cookie"], ";"), ";") {
		name, _, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if name != "" && !slices.ContainsFunc(set, func(c *http.Cookie) bool { return c.Name == name }) {
			pairs = append(pairs, strings.TrimSpace(pair))
		}
	}
	for _, cookie := range set {
		if cookie.Quoted {
			cookie.Value = `"` + cookie.Value + `"`
		}
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	h = h.Clone()
	h.Set("Cookie", strings.Join(pairs, "; "))
	return h
}
