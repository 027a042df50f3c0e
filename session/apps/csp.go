package apps

import (
	"cmp"
	"regexp"
	"strings"
)

// maxDomains bounds each list of a CSP, which travels in a URL and a header.
const maxDomains = 32

// domain matches a host with an optional scheme, port and path. It keeps out all
// that means more in a policy: keywords, bare schemes, "*" and separators.
var domain = regexp.MustCompile(`^((https?|wss?)://)?(\*\.)?[\w-]+(\.[\w-]+)*(:(\d+|\*))?(/[\w./~%@+-]*)?$`)

// CSP lists the outside origins that an app has declared. The zero value allows
// none. An entry that is no origin or is over 255 bytes long is ignored, and so
// are those after the first 32 of a list.
type CSP struct {
	ConnectDomains  []string `json:"connectDomains,omitempty"`  // for fetch and WebSocket
	ResourceDomains []string `json:"resourceDomains,omitempty"` // for scripts, styles, images, fonts and media
	FrameDomains    []string `json:"frameDomains,omitempty"`    // for nested frames
	BaseURIDomains  []string `json:"baseUriDomains,omitempty"`  // for the base element
}

// Header returns the Content-Security-Policy to show the app under.
func (c CSP) Header() string {
	c = c.valid()
	list := func(declared []string, otherwise string) string {
		return cmp.Or(strings.Join(declared, " "), otherwise)
	}
	resources := strings.Join(append([]string{""}, c.ResourceDomains...), " ")
	return strings.Join([]string{
		"default-src 'none'",
		"script-src 'self' 'unsafe-inline'" + resources,
		"style-src 'self' 'unsafe-inline'" + resources,
		"img-src 'self' data:" + resources,
		"media-src 'self' data:" + resources,
		"font-src " + list(c.ResourceDomains, "'none'"),
		"connect-src " + list(c.ConnectDomains, "'none'"),
		"frame-src " + list(c.FrameDomains, "'none'"),
		"base-uri " + list(c.BaseURIDomains, "'self'"),
		"object-src 'none'",
		"form-action 'none'", // a way out that default-src does not cover
	}, "; ")
}

func (c CSP) valid() CSP {
	keep := func(declared []string) (kept []string) {
		for _, d := range declared {
			if len(kept) < maxDomains && len(d) <= 255 && domain.MatchString(d) {
				kept = append(kept, d)
			}
		}
		return kept
	}
	return CSP{keep(c.ConnectDomains), keep(c.ResourceDomains), keep(c.FrameDomains), keep(c.BaseURIDomains)}
}
