package wire

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// headerWait reads Retry-After, and the finer header of OpenAI and Azure.
func headerWait(h http.Header) time.Duration {
	text, unit := h.Get("Retry-After-Ms"), time.Millisecond
	if text == "" {
		text, unit = h.Get("Retry-After"), time.Second
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n, 1e9) * float64(unit))
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// detailWait reads the RetryInfo among the details of one of Google's errors.
func detailWait(failure []byte) time.Duration {
	for detail := range codec.Elements(codec.Get(failure, "details")) {
		if wait, _ := time.ParseDuration(Text(detail, "retryDelay")); wait > 0 {
			return wait
		}
	}
	return 0
}

var (
	waitPhrase = regexp.MustCompile(`(?:try(?: again)? (?:in|after)|wait|retrydelay\W+) ?((?:[\d.]+ ?(?:(?:millisecond|second|sec|minute|min|hour)s?|ms|s|m|h) ?)+)\b`)
	unitNames  = strings.NewReplacer(" ", "", "milliseconds", "ms", "millisecond", "ms", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h")
)

// spokenWait finds a wait in a message, such as "try again in 6m11.5s" or
// "retry after 20 seconds".
func spokenWait(message string) time.Duration {
	match := waitPhrase.FindStringSubmatch(strings.ToLower(message))
	if match == nil {
		return 0
	}
	wait, _ := time.ParseDuration(unitNames.Replace(match[1]))
	return wait
}
