package llm

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// KindOf returns the kind of an error from any provider. That is the Kind of the
// [*Error] in err, if it has one. Any other error is classed by its status, its
// code and its words, so a provider of your own need not set a kind.
//
//	switch llm.KindOf(err) {
//	case llm.KindTooLong:
//		// Send less.
//	case llm.KindRateLimit, llm.KindOverloaded:
//		// Try again later.
//	}
func KindOf(err error) ErrorKind {
	if f, ok := errors.AsType[*failures](err); ok {
		return KindOf(f.last)
	}
	if e, ok := errors.AsType[*Error](err); ok && e != nil {
		if e.Kind != KindOther {
			return e.Kind
		}
		return e.classify()
	}
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return KindOther
	case isOutage(err):
		return KindOverloaded
	}
	return (&Error{Message: err.Error()}).classify()
}

// isOutage reports whether err says that a service could not be reached, or did
// not finish its answer.
func isOutage(err error) bool {
	var (
		op      *net.OpError
		dns     *net.DNSError
		network net.Error
	)
	return errors.Is(err, ErrIncomplete) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.As(err, &op) || errors.As(err, &dns) || errors.As(err, &network) && network.Timeout()
}

// Services agree on few codes, so most kinds are told by their words. These are
// matched against the code and the message, in lower case and with spaces in
// place of underscores.
var (
	// A complaint about a tool quotes its name, which may hold any of the other words.
	badTool  = anyOf(`invalid schema`, `\btools(\.|\[)\d`, `function declarations`)
	noCredit = anyOf(`insufficient (quota|credits?|balance|funds)`, `credit balance`, `(out of|no|more|all available) credits`,
		`credits? (is |are |has been |have been )?(exhausted|depleted)`, `billing (error|not active|hard limit)`,
		`(spend|spending|usage) (limit|cap)`, `payment required`, `budget (has been )?exceeded`)
	overQuota = anyOf(`exceeded your (current|monthly) quota`, `quota (is |has been )?(exceeded|exhausted)`)
	slowDown  = anyOf(`rate.?limit`, `slow down`, `too many requests`, `throttl`, `resource (has been )?exhausted`)
	outage    = anyOf(`overloaded`, `server error`, `\bapi error \| `, `timeout error`, `internal error`, `bad gateway`, `gateway time.?out`,
		`(service|temporarily|currently) unavailable`, `^(unavailable|internal|deadline exceeded) \| `, `at capacity`, `connection (refused|reset)`,
		// Package net/http exports no types for these.
		`http2: (server sent goaway|client connection)`, `stream error: stream id`, `server closed idle connection`, `transport connection broken`)
	badKey = anyOf(`authentication`, `unauthenticated`, `unauthorized`, `permission (error|denied)`,
		`(invalid|incorrect|missing) (x-)?api.key`, `api.key (is )?(not valid|invalid|expired|missing)`)
	filtered = anyOf(`content (management )?(filter|policy)`, `policy violation`, `prohibited content`, `safety (system|filter|reasons)`,
		`flagged`, `bio policy`, `data inspection failed`)
	tooLong = anyOf(`context (length|size|window|limit|overflow)`, `(prompt|input|context|history|conversation|messages?)( is| are| was)? too (long|large)`,
		`(request|payload)( body| entity)?( is)? too (large|long)`, `payload size exceeds`, `input token count`, `prompt token count`,
		`(prompt|input|sequence) length`, `reduce the length`, `too many (input |total text )?(tokens|bytes)`, `tokens? limit`,
		`(prompt|input|messages?|tokens?)\b.{0,60}(exceeds?|exceeded|(longer|greater|more) than).{0,30}\b(max|limit)`, `tokens exceeded`,
		`exceed.{0,60}\btokens\b`, `\bmax(imum)? (\w+ )?length`, `max(imum)? (number of )?(input|prompt) tokens`,
		`inputs.{0,40}must (be <=|have less than)`, `(messages|input)[^ ]*: (string|array) too long`)
	// These speak of lengths too, but sending less of the history does not help.
	otherLength = anyOf(`^[^|]*\| (invalid )?\W?max (completion |output )?tokens\W?( is too large|: \d+ >| must be| \(\d+\) exceeds)`,
		`(output|completion) tokens? limit`, `\b(id|name|description|user|stop|key)\W*(: string too long|exceeds)`,
		`\bimage (size |dimensions )?exceeds`)
	media        = anyOf(`image`, `\bvision\b`, `audio`, `multi-?modal`, `\bpdfs?\b`, `mime.?type`, `(file|document) (input|content|type)s?\b`)
	unknownModel = anyOf(`model not found`, `(no such|unknown|invalid|unsupported) model($|[:.,]| (id|name)| ['"\x60])`, `not a valid model`,
		`\bmodels?\b.{0,100}(not found|does not exist|decommissioned|no longer available|has been (deprecated|retired|shut down))`,
		`not found error \| model:`, `deploymentnotfound`)
)

// anyOf compiles patterns on first use, so that a program's start does not pay for them.
func anyOf(patterns ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) })
}

// statusOverloaded is Anthropic's own status for a service that is busy.
const statusOverloaded = 529

// classify tells the kind of an error that has none. A status that leaves no
// doubt comes before any words: a 429 may well speak of too many tokens.
func (e *Error) classify() ErrorKind {
	status := e.Status
	if status < http.StatusBadRequest {
		status, _ = strconv.Atoi(e.Code) // inside a stream, the code may be a status
	}
	text := strings.ReplaceAll(strings.ToLower(e.Code+" | "+e.Message), "_", " ")
	says := func(words func() *regexp.Regexp) bool { return words().MatchString(text) }
	switch {
	case status == http.StatusBadRequest && says(badTool):
		return KindOther
	// Gemini calls its limits for a minute a quota too, but then it names a wait.
	case status == http.StatusPaymentRequired, says(noCredit), says(overQuota) && e.RetryAfter == 0 && !strings.Contains(text, "minute"):
		return KindQuota
	case status == http.StatusRequestEntityTooLarge:
		return KindTooLong
	case status == http.StatusTooManyRequests, says(slowDown), says(overQuota):
		return KindRateLimit
	case status == http.StatusUnauthorized:
		return KindAuthentication
	case status == http.StatusRequestTimeout, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout, status == statusOverloaded:
		return KindOverloaded
	// Local servers and proxies report the next few with a 500 as well.
	case says(tooLong) && !says(otherLength):
		return KindTooLong
	case says(filtered):
		return KindFiltered
	case says(unknownModel):
		return KindUnknownModel
	case says(media) && (status < 500 || strings.Contains(text, "support") || strings.Contains(text, "missing data")):
		return KindUnsupportedInput
	case status >= 500 && status != http.StatusNotImplemented:
		return KindOverloaded
	case status == http.StatusForbidden, says(badKey):
		return KindAuthentication
	case status < 400 && says(outage):
		return KindOverloaded
	}
	return KindOther
}
