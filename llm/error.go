package llm

import (
	"errors"
	"fmt"
	"time"
)

// ErrIncomplete reports an answer that broke off before the model finished.
var ErrIncomplete = errors.New("the answer broke off")

// An Error is a failure that a provider's service reported, or a request that
// the provider knows its service to refuse.
type Error struct {
	Status     int    // the HTTP status, or 0 if the error did not come with one
	Code       string // the service's own code, if any
	Message    string
	RetryAfter time.Duration // 0 if the service named no time
	Kind       ErrorKind     // a provider may leave it to [KindOf]
}

func (e *Error) Error() string {
	text := e.Message
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	if e.Status != 0 {
		text = fmt.Sprintf("HTTP %d: %s", e.Status, text)
	}
	if e.RetryAfter > 0 {
		text += fmt.Sprintf("; retry after %s", e.RetryAfter)
	}
	return text
}

// An ErrorKind says what a caller can do about a failure. [KindOf] gives the
// kind of any error. More kinds may be added.
type ErrorKind string

// The kinds of error.
const (
	KindOther            ErrorKind = ""                  // none of the rest; most often a bad request
	KindRateLimit        ErrorKind = "rate_limit"        // too many requests or tokens for now
	KindOverloaded       ErrorKind = "overloaded"        // the service is busy, down, out of reach or silent, or its answer broke off
	KindQuota            ErrorKind = "quota"             // credit or an allowance is used up, so a short wait does not help
	KindTooLong          ErrorKind = "too_long"          // the request does not fit the model
	KindAuthentication   ErrorKind = "authentication"    // the key is missing or wrong, or may not do this
	KindFiltered         ErrorKind = "filtered"          // a content filter refused the request
	KindUnsupportedInput ErrorKind = "unsupported_input" // the model does not take some media or setting of the request
	KindUnknownModel     ErrorKind = "unknown_model"     // the service has no model of that name
)

// Temporary reports whether the same request may succeed later, or at another
// service: after a rate limit, an outage or exhausted quota.
func (k ErrorKind) Temporary() bool {
	return k == KindRateLimit || k == KindOverloaded || k == KindQuota
}
