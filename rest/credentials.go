package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// minSecret keeps a value such as "true" from being blanked out of every reply.
const minSecret = 6

var (
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	secretName = regexp.MustCompile(`(?i)auth|key|token|secret|passw|cookie|sig`)
)

// requestHeader returns the header that every request starts from.
func requestHeader(authHeader string, opts *Options) (http.Header, error) {
	name, token := authHeader, opts.Token
	if name == "" {
		name, token = "Authorization", "Bearer "+token
	}
	header := http.Header{}
	for key, values := range opts.Header {
		header[http.CanonicalHeaderKey(key)] = slices.Clone(values)
	}
	if !headerName.MatchString(name) {
		return nil, fmt.Errorf("the auth header %q is not a header's name", name)
	}
	if opts.Token != "" && header.Get(name) == "" {
		header.Set(name, token)
	}
	for key, values := range header {
		if !headerName.MatchString(key) {
			return nil, fmt.Errorf("%q is not a header's name", key)
		}
		if strings.ContainsFunc(strings.Join(values, ""), unicode.IsControl) {
			return nil, fmt.Errorf("the value of the header %s has a line break or another control character", key)
		}
	}
	if header.Get("Accept") == "" {
		header.Set("Accept", "application/json, */*;q=0.8")
	}
	return header, nil
}

// newRedactor returns what blanks the credentials out of text. APIs like to
// quote the request, and the model that reads the reply must not learn them.
func newRedactor(header http.Header, authHeader string, query url.Values) *strings.Replacer {
	var secrets []string
	for _, fields := range []map[string][]string{header, query} {
		for name, values := range fields {
			if !secretName.MatchString(name) && !strings.EqualFold(name, authHeader) {
				continue
			}
			for _, value := range values {
				value = value[strings.LastIndexByte(value, ' ')+1:] // without a scheme such as Bearer
				if len(value) >= minSecret {
					secrets = append(secrets, value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`))
				}
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...)
}
