package call

import (
	"errors"

	"github.com/patchbay/patchbay/auth"
)

// NeedsLogin reports whether err, from a Session, means that the user must log in
// to a server, and names that server.
func NeedsLogin(err error) (server string, ok bool) {
	var named interface{ ServerName() string }
	if errors.Is(err, auth.ErrLoginRequired) && errors.As(err, &named) {
		return named.ServerName(), true
	}
	return "", false
}
