package anthropic

import (
	"regexp"

	"github.com/patchbay/patchbay/llm/internal/wire"
)

const (
	useBudget wire.Quirks = 1 << iota // thinking takes a number of tokens, not an effort
	noTemperature
	noCacheMarks
	smallAnswers // the default limit on the answer is too high
	noForcedTool
	offIsBetweenTools // thinking is turned off by another name
	noThinking
	noThinkingReplay
	noToolMedia

	perRequest = noThinking | noThinkingReplay | noToolMedia
)

// beforeAdaptive matches the models that came before adaptive thinking.
var beforeAdaptive = regexp.MustCompile(`claude-(3|4|(opus|sonnet|haiku)-4(-[015](\D|$)|[-@]20|$))`)

func knownQuirks(model string) wire.Quirks {
	if beforeAdaptive.MatchString(model) {
		return useBudget
	}
	return 0
}

// mend returns the quirk to flip so that the service takes a request that it
// has refused, or 0.
func mend(r wire.Refusal, q wire.Quirks) wire.Quirks {
	var flag wire.Quirks
	switch {
	case r.Says("thinking") && r.Says("signature", "modified", "invalid `data`", "conversation"):
		// A signature holds only after the very messages that it was made after,
		// and a history may have been trimmed since.
		flag = noThinkingReplay
	case r.Says("start with a thinking block", "expected `thinking`"):
		flag = noThinking
	case r.ForbidsForcedTool():
		flag = noForcedTool
	case r.Says("between_tools"):
		return offIsBetweenTools // a model may want it or refuse it
	case r.Says("adaptive"):
		return useBudget // a model may want it or refuse it
	case r.Says("cache_control"):
		flag = noCacheMarks
	case r.Says("temperature"):
		flag = noTemperature
	case r.Says("max_tokens"):
		flag = smallAnswers
	case r.Says("image", "pdf", "document"):
		flag = noToolMedia
	}
	return flag &^ q
}
