package auth

import (
	"errors"
	"fmt"
	"strings"
)

// ErrLoginRequired means that the server wants credentials that only a person
// can grant: there is no [Options.Browser], or the login through it failed.
// The request did not run.
var ErrLoginRequired = errors.New("login required")

// An Error is a refusal by the authorization server.
type Error struct {
	// Status is the HTTP status, or 0 if the refusal came through the browser.
	Status int
	// Code is the OAuth error code, such as "access_denied". It may be empty.
	Code string
	// Description is the server's own text, shortened. Treat it as untrusted.
	Description string
}

func (e *Error) Error() string {
	s := "the authorization server refused"
	if e.Status != 0 {
		s += fmt.Sprintf(" with HTTP %d", e.Status)
	}
	for _, text := range []string{e.Code, e.Description} {
		if text != "" {
			s += fmt.Sprintf(": %q", text)
		}
	}
	return s
}

// newError builds an Error without the secrets that the request carried, which
// some servers echo.
func newError(status int, code, description string, secrets ...string) *Error {
	for _, secret := range secrets {
		if secret != "" {
			code = strings.ReplaceAll(code, secret, "[redacted]")
			description = strings.ReplaceAll(description, secret, "[redacted]")
		}
	}
	return &Error{Status: status, Code: shorten(code), Description: shorten(description)}
}

func shorten(s string) string {
	const most = 300
	if len(s) > most {
		return strings.ToValidUTF8(s[:most], "") + "…"
	}
	return s
}

// setting says how to make an exception, in a config file and in Go.
func setting(key, to, field string) string {
	return fmt.Sprintf(`set %q %s in the server's "auth" (in Go, %s)`, key, to, field)
}

// explain adds the remedy to a refusal that may be about the resource parameter.
// Not every server uses the code for that.
func (c *Client) explain(e *Error) error {
	if e.Code == "access_denied" || e.Code != "invalid_target" && !strings.Contains(strings.ToLower(e.Description), "resource") {
		return e
	}
	if c.opts.OmitResource {
		return fmt.Errorf("%w; no resource parameter was sent: if it needs one, %s", e, setting("resource", "to a URI", "ResourceIndicator"))
	}
	return fmt.Errorf("%w; if it refuses the resource parameter, %s", e, setting("resource", "to false or to the URI that it knows", "OmitResource or ResourceIndicator"))
}
