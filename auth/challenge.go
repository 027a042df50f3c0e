package auth

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// A challenge is what a server said when it refused a request.
type challenge struct {
	MetadataURL string   `json:"resourceMetadata,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`
	StepUp      bool     `json:"stepUp,omitempty"`     // the token is good but lacks Scopes
	NeedsProof  bool     `json:"needsProof,omitempty"` // the server takes DPoP tokens only

	proofError string // of the DPoP scheme
}

// challengeOf returns the challenge in resp, or nil if an OAuth token would not
// change the answer.
func challengeOf(resp *http.Response) *challenge {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return nil
	}
	header := strings.Join(resp.Header.Values("WWW-Authenticate"), ", ")
	params, bearer := schemeParams(header, "bearer")
	proofParams, dpop := schemeParams(header, "dpop")
	for name, value := range proofParams { // where both are offered, the error is in the one that we used
		params[name] = cmp.Or(params[name], value)
	}
	ch := &challenge{
		MetadataURL: params["resource_metadata"],
		Scopes:      strings.Fields(params["scope"]),
		StepUp:      params["error"] == "insufficient_scope",
		NeedsProof:  dpop && !bearer,
		proofError:  proofParams["error"],
	}
	// Servers of 2025-03-26 send a bare 401.
	if ch.StepUp || resp.StatusCode == http.StatusUnauthorized && (bearer || dpop || header == "") {
		return ch
	}
	return nil
}

// schemeParams returns the parameters of one scheme's challenges in a
// WWW-Authenticate value, and whether there is one. Beyond the grammar it takes
// unquoted URLs and missing commas, which servers do send.
func schemeParams(s, scheme string) (params map[string]string, found bool) {
	params = map[string]string{}
	inScheme := false
	for {
		if s = strings.TrimLeft(s, " \t,"); s == "" {
			return params, found
		}
		var word, value string
		word, s = cutAny(s, " \t,=")
		word = strings.ToLower(word)
		rest, isParam := strings.CutPrefix(strings.TrimLeft(s, " \t"), "=")
		if !isParam {
			inScheme = word == scheme
			found = found || inScheme
			continue
		}
		value, s = cutValue(strings.TrimLeft(rest, " \t"))
		if _, seen := params[word]; inScheme && !seen {
			params[word] = value
		}
	}
}

func cutAny(s, chars string) (before, rest string) {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func cutValue(s string) (value, rest string) {
	if !strings.HasPrefix(s, `"`) {
		return cutAny(s, " \t,")
	}
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:]
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String(), ""
}

// union returns the scopes of all sets, sorted, each once.
func union(sets ...[]string) []string {
	all := slices.Concat(sets...)
	slices.Sort(all)
	return slices.Compact(all)
}

func containsAll(have, want []string) bool { return len(union(have, want)) == len(union(have)) }

// headerSafe reports whether token can follow "Bearer " as it is.
func headerSafe(token string) bool {
	return !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}
