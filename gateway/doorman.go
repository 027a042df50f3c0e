package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
)

var errStranger = errors.New("the request names no user")

// The doorman says whose a request is.
type doorman struct {
	identify func(*http.Request) (User, error) // nil if there are no users
	log      *slog.Logger
	admit    func(User) error
	// Digests are compared, so that the time taken does not tell a token's length.
	tokens atomic.Pointer[[][sha256.Size]byte]
}

func (m *doorman) setTokens(tokens []string) {
	digests := make([][sha256.Size]byte, len(tokens))
	for i, token := range tokens {
		digests[i] = sha256.Sum256([]byte(token))
	}
	m.tokens.Store(&digests)
}

// verify is the check of the MCP endpoint. The Value of a Principal is its User.
func (m *doorman) verify(r *http.Request, token string) (servercore.Principal, error) {
	given, matches := sha256.Sum256([]byte(token)), 0
	for _, digest := range *m.tokens.Load() {
		matches |= subtle.ConstantTimeCompare(given[:], digest[:])
	}
	if matches != 0 {
		return servercore.Principal{ID: "token:" + hex.EncodeToString(given[:])}, nil
	}
	user, err := m.user(r)
	if err == nil {
		err = m.admit(user)
	}
	return servercore.Principal{ID: "subject:" + user.ID, User: user.ID, Value: user}, err
}

// user never returns the operator.
func (m *doorman) user(r *http.Request) (user User, err error) {
	if m.identify != nil {
		if panicked := contain.Call(func() { user, err = m.identify(r) }); panicked != nil {
			m.log.Error("could not identify a user", "error", panicked)
			return User{}, httpserver.ErrUnavailable
		}
	}
	if err == nil && user.ID == "" {
		err = errStranger
	}
	return user, err
}
