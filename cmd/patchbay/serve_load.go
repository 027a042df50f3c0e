package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	// The key may be any bytes, so it is not read as text.
	key, given, err := takeSecret(s.files.stateKey, stateKeyVariable)
	switch key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff")); {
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
	secret, _, err := takeText(s.files.clientSecret, clientSecretVariable)
	s.oidc.ClientSecret = strings.TrimSpace(secret)
	return first, err
}

// reload returns what to tell the operator.
func (s *serving) reload(g *gateway.Gateway, web *webServer, first *loaded) string {
	next, err := s.load()
	if err == nil {
		err = g.Reload(next.config, next.tokens)
	}
	if err != nil {
		return fmt.Sprintf("not reloaded, and nothing has changed: %v", err)
	}
	if web != nil {
		web.cert.Store(next.cert)
	}
	if keys := needRestart(&first.config, &next.config); keys != nil {
		return "reloaded, but these settings stay as they were until a restart: " + strings.Join(keys, ", ")
	}
	return "reloaded"
}

// needRestart returns the keys of the changed settings that a running Host cannot take.
func needRestart(was, is *host.Options) (keys []string) {
	note := func(key string, same bool) {
		if !same {
			keys = append(keys, key)
		}
	}
	note("audit", was.AuditFile == is.AuditFile && reflect.DeepEqual(was.Audit, is.Audit))
	note("egressGuard", reflect.DeepEqual(was.Guard, is.Guard))
	note("storeDir", was.StoreDir == is.StoreDir)
	note("the store of logins, which a first server with a URL needs", was.StoreDir != "" || was.Store != nil || is.Store == nil)
	note("toolBudget", was.ToolBudget == is.ToolBudget)
	return keys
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
	text, given, err := takeText(s.files.tokens, tokenVariable)
	if err != nil || s.address == "" {
		return nil, err
	}
	if !given {
		return s.opts.Tokens, nil // those of the variable, which is gone by a reload
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, usageError("line %d of %s: a bearer token is one word of printable ASCII, without \"Bearer\" before it", i+1, cmp.Or(s.files.tokens, "$"+tokenVariable))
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
		secret, given = string(data), true
	}
	return secret, given, nil
}

// takeText is takeSecret for text, which Windows may have saved as UTF-16.
func takeText(file, variable string) (text string, given bool, err error) {
	if text, given, err = takeSecret(file, variable); err == nil {
		text, _, err = transform.String(unicode.BOMOverride(transform.Nop), text)
	}
	return text, given, err
}
