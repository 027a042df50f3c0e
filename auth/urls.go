package auth

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/patchbay/patchbay/internal/loopback"
)

// parseURL accepts absolute HTTP URLs. Its errors do not quote the URL, whose
// query or user part may be a secret.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("not an absolute http or https URL")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

// origin returns u's scheme and host, without a default port.
func origin(u *url.URL) string {
	port := ":443"
	if u.Scheme == "http" {
		port = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), port)
}

// canonical returns u without the parts that may be secret: the form in which
// it is shown, and named to an authorization server.
func canonical(u *url.URL) string {
	if u.Path == "/" {
		return origin(u)
	}
	return origin(u) + u.EscapedPath()
}

// covers reports whether the resource identifier id is u or a parent of it.
func covers(id, u *url.URL) bool {
	dir := func(u *url.URL) string { return strings.TrimSuffix(u.EscapedPath(), "/") + "/" }
	return origin(id) == origin(u) && id.Fragment == "" && strings.HasPrefix(dir(u), dir(id))
}

func isLoopback(u *url.URL) bool { return loopback.IsHost(u.Hostname()) }

// checkEndpoint vets a URL that a server named. Plain HTTP on loopback passes
// only if the server is on loopback too, so that a remote server cannot point
// the Client at local services.
func (c *Client) checkEndpoint(raw string) error {
	u, err := parseURL(raw)
	if err != nil {
		return fmt.Errorf("%q is %w", shorten(raw), err)
	}
	if u.Scheme == "https" || c.opts.AllowHTTP || isLoopback(u) && isLoopback(c.resource) {
		return nil
	}
	return fmt.Errorf("OAuth needs HTTPS, but %q has none (see AllowHTTP)", shorten(canonical(u)))
}

func (o *Options) checkRedirectURL(raw string) error {
	u, err := parseURL(raw)
	if err != nil || u.Fragment != "" || u.Scheme != "https" && !isLoopback(u) && !o.AllowHTTP {
		return fmt.Errorf("the redirect URL %q must be an HTTPS or loopback URL with no fragment", raw)
	}
	return nil
}

// sameIssuer compares issuer identifiers exactly, but for the slash that URL
// libraries append to a bare origin. Both spellings have the same metadata URL.
func sameIssuer(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || a+"/" == b && strings.Count(a, "/") == 2
}
