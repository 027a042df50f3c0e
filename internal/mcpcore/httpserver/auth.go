package httpserver

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
)

// The outcomes of Auth.Verify that are not a plain refusal.
var (
	ErrUnavailable = errors.New("tokens cannot be verified for the moment")
	ErrScope       = errors.New("the token lacks a scope or a group that this server requires")
)

// A ScopeError is an [ErrScope] that a token with further scopes would not meet.
type ScopeError struct{ Scopes []string }

func (*ScopeError) Error() string { return ErrScope.Error() }
func (*ScopeError) Unwrap() error { return ErrScope }

// IsScope reports whether RFC 6749 allows a text as a scope.
func IsScope(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
}

// Auth makes the endpoint an OAuth protected resource.
type Auth struct {
	// Verify says whose a request is. Token is its bearer token, or "".
	Verify   func(r *http.Request, token string) (servercore.Principal, error)
	Resource string
	Issuers  []string
	Scopes   []string
}

const metadataPath = "/.well-known/oauth-protected-resource"

// Validate reports what is wrong with a, which may be nil.
func (a *Auth) Validate() error {
	if a == nil {
		return nil
	}
	if a.Verify == nil {
		return errors.New("server options: Auth has no Verify function")
	}
	if u, err := url.Parse(a.Resource); (a.Resource != "" || len(a.Issuers) > 0) && (err != nil || u.Scheme == "" || u.Host == "" || u.Fragment != "") {
		return fmt.Errorf("server options: Auth.Resource must be the endpoint's absolute URL, not %q", a.Resource)
	}
	for _, scope := range a.Scopes {
		if !IsScope(scope) {
			return fmt.Errorf("server options: %q cannot be a scope", scope)
		}
	}
	return nil
}

// servedMetadata answers a request for the resource's metadata, which is public,
// and reports whether it was one.
func (x *exchange) servedMetadata() bool {
	auth := x.cfg.Auth
	if x.r.Method != http.MethodGet || !strings.HasPrefix(x.r.URL.Path, "/.well-known/") {
		return false
	}
	if auth == nil || auth.Resource == "" || !strings.HasPrefix(x.r.URL.Path, metadataPath) {
		http.NotFound(x.w, x.r)
		return true
	}
	document, _ := codec.Marshal(struct { // strings always encode
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers,omitempty"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{auth.Resource, auth.Issuers, auth.Scopes, []string{"header"}})
	x.writeJSON(http.StatusOK, document)
	return true
}

// Bearer returns the bearer token of a request, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// authenticate sets the principal, or answers the request and reports false.
func (x *exchange) authenticate() bool {
	auth := x.cfg.Auth
	if auth == nil {
		return true
	}
	token := Bearer(x.r)
	err := x.srv.Guard("verifying a token", func() (err error) {
		x.msg.Principal, err = auth.Verify(x.r, token)
		return err
	})
	// The hook's own words may quote the token, so they go nowhere.
	switch {
	case err == nil:
		return true
	case errors.Is(err, ErrUnavailable):
		x.refuse(http.StatusServiceUnavailable, ErrUnavailable)
	case errors.Is(err, ErrScope):
		x.challenge(http.StatusForbidden, "insufficient_scope", ErrScope, scopesOf(err)...)
	case token == "":
		x.challenge(http.StatusUnauthorized, "", errors.New("a bearer token is required"))
	default:
		x.challenge(http.StatusUnauthorized, "invalid_token", errors.New("the bearer token is not valid"))
	}
	return false
}

// scopesOf returns the scopes that a refusal asks for, besides those of every token.
func scopesOf(err error) []string {
	if lack, ok := errors.AsType[*ScopeError](err); ok {
		return lack.Scopes
	}
	return nil
}

func (x *exchange) challenge(status int, code string, err error, moreScopes ...string) {
	auth, params := x.cfg.Auth, []string{`realm="mcp"`}
	if code != "" {
		params = append(params, `error="`+code+`"`)
	}
	if u, err := url.Parse(auth.Resource); err == nil && u.Host != "" {
		params = append(params, `resource_metadata="`+u.Scheme+"://"+u.Host+metadataPath+strings.TrimSuffix(u.EscapedPath(), "/")+`"`)
	}
	scopes := slices.Clip(auth.Scopes)
	for _, scope := range moreScopes {
		if IsScope(scope) && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	if len(scopes) > 0 {
		params = append(params, `scope="`+strings.Join(scopes, " ")+`"`)
	}
	x.w.Header().Set("WWW-Authenticate", "Bearer "+strings.Join(params, ", "))
	x.refuse(status, err)
}
