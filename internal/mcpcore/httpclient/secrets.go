package httpclient

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/patchbay/patchbay/internal/secret"
)

const (
	// minSecret keeps values such as "true" or "v2" from being blanked out.
	minSecret = 6
	// minPathSecret is the length from which a part of a path is taken for a
	// token, as in the personal URLs of hosted servers.
	minPathSecret = 16
	maxExcerpt    = 200
)

// secrets is what must not appear in an error. Servers and proxies like
// to quote the request that they refuse.
type secrets []string

func (s secrets) with(values ...string) secrets {
	s = slices.Clone(s)
	for _, v := range values {
		if len(v) >= minSecret {
			s = append(s, v, url.QueryEscape(v))
		}
	}
	slices.Sort(s)
	return slices.Compact(s)
}

func (s secrets) withURL(u *url.URL) secrets {
	password, _ := u.User.Password()
	found := []string{u.User.Username(), password, u.RawQuery}
	for _, values := range u.Query() {
		found = append(found, values...)
	}
	for part := range strings.SplitSeq(u.EscapedPath()+"/"+u.Path, "/") {
		if len(part) >= minPathSecret {
			found = append(found, part)
		}
	}
	return s.with(found...)
}

func (s secrets) withHeader(h http.Header) secrets {
	var found []string
	for name, values := range h {
		if name == "User-Agent" || name == "Accept" || name == "Content-Type" {
			continue
		}
		for _, v := range values {
			// The token of "Bearer token" or "name=token" may be quoted alone.
			found = append(found, v)
			for part := range strings.SplitSeq(v, ";") {
				part = strings.Trim(part, " =")
				found = append(found, part[strings.IndexAny(part, " =")+1:])
			}
		}
	}
	return s.with(found...)
}

func (s secrets) hide(text string) string { return secret.Hide(text, s) }

// quote makes one short, harmless line of a server's text.
func (s secrets) quote(text string) string {
	words := strings.FieldsFunc(s.hide(text), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if text = strings.Join(words, " "); len(text) > maxExcerpt {
		text = text[:maxExcerpt] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// place names a URL without the parts that usually hold credentials.
func (s secrets) place(u *url.URL) string {
	return s.withURL(u).quote((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String())
}

// hiddenError has a cause whose text could not be shown as it was.
type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }

// Quote makes one short, harmless line of a server's text, without the endpoint's secrets.
func (e *endpoint) Quote(text string) string { return e.secrets.quote(text) }

// Secrets returns the parts of a URL and of headers that may be credentials.
func Secrets(address string, h http.Header) []string {
	var s secrets
	if u, err := url.Parse(address); err == nil {
		s = s.withURL(u)
	}
	return s.withHeader(h)
}
