package host

import (
	"context"
	"maps"
	"net/http"
)

// Credentials are one user's secrets for one server. They are laid over the
// server's definition.
type Credentials struct {
	Token  string            // a bearer token, for a server with a URL or a REST API
	Header http.Header       // likewise
	Env    map[string]string // for a server with a Command

	// IDToken returns the user's ID token, for a server with [Auth.IdentityProvider].
	IDToken func(context.Context) (string, error)

	// Fetch, if set, gets secrets that can expire, which are laid over those above. It
	// is asked before each attempt to connect, and again when the server answers 401;
	// the refused request is then repeated once. Concurrent calls share one Fetch. It
	// takes the place of OAuth. An error that matches [auth.ErrLoginRequired] makes
	// the server's state [session.NeedsLogin].
	Fetch func(context.Context) (Credentials, error)
}

// withCredentials returns the definition as one user connects with it.
func (s Server) withCredentials(c Credentials) Server {
	if c.Token != "" {
		s.Auth = Auth{Token: c.Token, AllowHTTP: s.Auth.AllowHTTP}
	}
	if len(c.Env) > 0 {
		env := map[string]string{}
		maps.Copy(env, s.Env)
		maps.Copy(env, c.Env)
		s.Env = env
	}
	if c.Token != "" || len(c.Header) > 0 {
		header := canonical(s.Header)
		if c.Token != "" {
			header.Del("Authorization") // or the user would act as the host
			if s.REST != nil {
				header.Del(s.REST.AuthHeader)
			}
		}
		maps.Copy(header, canonical(c.Header))
		s.Header = header
	}
	return s
}
