package wire

import (
	"slices"
	"strings"
	"unicode"
)

// tidy makes a service's words fit for an error: one short line without secrets.
func (s *Service) tidy(text string) string {
	text = strings.Join(strings.FieldsFunc(s.redact(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(text) > 1000 {
		text = text[:1000] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// redact removes the key, and all else that may be one, since services quote
// what they were sent.
func (s *Service) redact(text string) string {
	password, _ := s.Base.User.Password()
	secrets := []string{s.APIKey, password}
	for _, values := range s.Base.Query() {
		secrets = append(secrets, values...)
	}
	for _, values := range s.Header {
		for _, v := range values {
			secrets = append(secrets, v[strings.LastIndexByte(v, ' ')+1:])
		}
	}
	// Placeholder keys such as "x" are no secret, and would mangle the text.
	for _, secret := range slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < 6 }) {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

func (s *Service) redactError(err error) error {
	if clean := s.redact(err.Error()); clean != err.Error() {
		return &rewordedError{clean, err}
	}
	return err
}

type rewordedError struct {
	text string
	err  error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.err }
