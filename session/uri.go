package session

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// resourceRule judges a URI both as it is written and as a server may resolve it, so
// that neither an escape nor ".." leads past a rule.
func (p *Policy) resourceRule(server, uri string) Rule {
	if p.AllowResources == nil && p.DenyResources == nil {
		return ""
	}
	resolved := resolveURI(uri)
	denies := func(pattern string) bool {
		// A pattern such as "urn:x:*" can be read in two ways, and must fail closed.
		return matchURI(pattern, server, uri) || glob(pattern, uri) ||
			matchURI(resolvePattern(pattern), server, resolved) || glob(pattern, resolved)
	}
	allows := func(pattern string) bool {
		return (matchURI(pattern, server, uri) || matchURI(pattern, server, resolved)) && matchURI(resolvePattern(pattern), server, resolved)
	}
	if slices.ContainsFunc(p.DenyResources, denies) || p.AllowResources != nil && !slices.ContainsFunc(p.AllowResources, allows) {
		return RuleResources
	}
	return ""
}

func matchURI(pattern, server, uri string) bool {
	serverPart, uriPart, qualified := strings.Cut(pattern, ":")
	if !qualified || strings.HasPrefix(uriPart, "//") {
		return glob(pattern, uri)
	}
	return glob(serverPart, server) && glob(uriPart, uri)
}

// resolvePattern writes a pattern's escapes and capitals as resolveURI does.
func resolvePattern(pattern string) string {
	prefix := ""
	if serverPart, uriPart, ok := strings.Cut(pattern, ":"); ok && !strings.HasPrefix(uriPart, "//") {
		prefix, pattern = serverPart+":", uriPart
	}
	if resolved := prefix + plainURI(pattern); checkPattern(resolved) == nil {
		return resolved
	}
	return prefix + pattern
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// plainURI undoes percent escapes, and puts the scheme and the host in lower case.
func plainURI(uri string) string {
	// One by one, so that a stray % hides none of them.
	uri = percentEscape.ReplaceAllStringFunc(uri, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // the pattern admits only good ones
		return plain
	})
	origin, rest := splitURI(uri)
	return strings.ToLower(origin) + rest
}

// resolveURI also takes the dot segments and repeated slashes out of the path.
func resolveURI(uri string) string {
	origin, rest := splitURI(plainURI(uri))
	if rest == "" {
		return origin
	}
	rest = strings.ReplaceAll(rest, `\`, "/")
	clean := path.Clean(rest)
	if strings.HasSuffix(rest, "/") && clean != "/" {
		clean += "/"
	}
	return origin + clean
}

// splitURI cuts a URI before its path.
func splitURI(uri string) (origin, rest string) {
	_, rest, _ = strings.Cut(uri, ":")
	if host, ok := strings.CutPrefix(rest, "//"); ok {
		rest = host[strings.IndexByte(host+"/", '/'):]
	}
	return uri[:len(uri)-len(rest)], rest
}
