package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"os"
	"strings"

	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

const (
	tokenVariable        = "PATCHBAY_TOKEN"
	stateKeyVariable     = "PATCHBAY_STATE_KEY"
	clientSecretVariable = "PATCHBAY_OIDC_CLIENT_SECRET"
	minStateKey          = 32
)

// secretFiles are the flags that name secrets. No flag holds one.
type secretFiles struct{ tokens, stateKey, clientSecret, cert, key string }

// loaded is what SIGHUP reads again.
type loaded struct {
	config host.Options
	tokens []string
	cert   *tls.Certificate
}

// loadFirst also reads the secrets that are read only once.
func (s *serving) loadFirst() (*loaded, error) {
	first, err := s.load()
	if err != nil {
		return nil, err
	}
	key, given, err := takeSecret(s.files.stateKey, stateKeyVariable)
	switch {
	case err != nil:
		return nil, err
	case given && len(key) < minStateKey:
		return nil, usageError("the state key needs at least %d bytes: make one with `openssl rand -hex 32`", minStateKey)
	case given:
		s.opts.StateKey = []byte(key)
	}
	if s.oidc.Issuer != "" {
		s.opts.OIDC = &s.oidc
	}
	s.oidc.ClientSecret, _, err = takeSecret(s.files.clientSecret, clientSecretVariable)
	return first, err
}

func (s *serving) reload(g *gateway.Gateway, web *webServer) error {
	next, err := s.load()
	if err == nil {
		err = g.Reload(next.config, next.tokens)
	}
	if err == nil && web != nil {
		web.cert.Store(next.cert)
	}
	return err
}

func (s *serving) load() (l *loaded, err error) {
	l = new(loaded)
	if l.config, err = s.target.options(); err != nil {
		return nil, err
	}
	s.adjust(&l.config)
	if s.files.cert != "" {
		cert, err := tls.LoadX509KeyPair(s.files.cert, s.files.key)
		if err != nil {
			return nil, usageError("--tls-cert and --tls-key: %w", err)
		}
		l.cert = &cert
	}
	l.tokens, err = s.readTokens()
	return l, err
}

// adjust lays the flags over a config.
func (s *serving) adjust(config *host.Options) {
	config.Drain = math.MaxInt64 // a call at a server that a reload has replaced keeps its own limits
	config.Approver = func(context.Context, *session.Call) error {
		return errors.New("the gateway has no operator to ask, and a client cannot approve its own call")
	}
	for i := range config.Servers {
		server := &config.Servers[i]
		if s.oidc.Issuer == "" {
			server.Shared = false // there is only one Session
		} else if !server.Shared {
			server.Required = false // or a user who has yet to log in to it would be shut out
		}
		if s.timeout > 0 {
			server.Limits.Call = min(s.timeout, cmp.Or(server.Limits.Call, config.Limits.Call, s.timeout))
		}
	}
}

func (s *serving) readTokens() (tokens []string, err error) {
	text, given, err := takeSecret(s.files.tokens, tokenVariable)
	if err != nil || s.address == "" {
		return nil, err
	}
	if !given {
		return s.opts.Tokens, nil // those of the variable, which is gone by a reload
	}
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, usageError("a bearer token is one word of printable ASCII, without \"Bearer\" before it")
		default:
			tokens = append(tokens, line)
		}
	}
	// A secret that failed to be mounted must not leave the gateway open.
	if len(tokens) == 0 {
		return nil, usageError("$%s or --token-file is given, but holds no token", tokenVariable)
	}
	return tokens, nil
}

// takeSecret reads a file if one is named, and else a variable. It removes the
// variable, so that not even a server that inherits the environment gets it.
func takeSecret(file, variable string) (secret string, given bool, err error) {
	secret, given = os.LookupEnv(variable)
	if err := os.Unsetenv(variable); err != nil {
		return "", false, err
	}
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", false, usageError("%w", err)
		}
		secret, given = strings.TrimPrefix(string(data), "\ufeff"), true
	}
	return strings.TrimSpace(secret), given, nil
}
