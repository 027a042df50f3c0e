package openai

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/llm"
)

// quirks is a set of changes to a request that one model needs. A model's name
// tells some. The rest are learnt from the service's refusals, because a
// deployment or a proxy can give any model any name.
type quirks uint32

const (
	useResponses quirks = 1 << iota
	useMaxCompletionTokens
	noTemperature
	noStop
	noStreamOptions
	noEncryptedReasoning
	noReasoningReplay
	noToolMedia

	// One bad image or value says nothing about the next request.
	perRequest = noToolMedia | noReasoningReplay | noTemperature | noStop
)

func (q quirks) has(flag quirks) bool { return q&flag != 0 }

func (p *Provider) knownQuirks() quirks {
	var q quirks
	// The library knows the reasoning models, as those it refuses max_tokens for.
	probe := goopenai.ChatCompletionRequest{Model: p.opts.Model, MaxTokens: 1} //nolint:staticcheck // never sent
	reasons := goopenai.NewReasoningValidator().Validate(probe) != nil
	if reasons {
		q |= noTemperature | noStop
	}
	if p.firstParty() {
		// Other services may ignore this name, which would lift the limit unseen.
		q |= useMaxCompletionTokens
	}
	if p.opts.API == Responses || p.opts.API == "" && p.firstParty() && reasons {
		q |= useResponses
	}
	return q
}

func (p *Provider) firstParty() bool { return p.opts.Preset == OpenAI || p.opts.Preset == Azure }

var (
	refusal       = regexp.MustCompile(`unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|extra_forbidden|deprecated`)
	stopParameter = regexp.MustCompile("['\"`]stop['\"`]|: stop\\b")
)

// mend returns the quirk to flip so that the service takes a request that it
// has refused with err, or 0.
func (p *Provider) mend(err error, q quirks) quirks {
	var e *llm.Error
	if !errors.As(err, &e) {
		return 0
	}
	switch e.Status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError:
	default:
		return 0
	}
	text := strings.ToLower(e.Message + " " + e.Code)
	says := func(word string) bool { return strings.Contains(text, word) }
	var flag quirks
	switch {
	case says("v1/responses") && p.opts.API == "" && p.firstParty():
		flag = useResponses
	case says("image") && (says("support") || says("multimodal") || says("invalid")), says("input_audio"):
		flag = noToolMedia
	case says("encrypted") && says("not support"):
		flag = noEncryptedReasoning
	case says("encrypted"):
		flag = noReasoningReplay
	case !refusal.MatchString(text):
	case says("max_completion_tokens"):
		return useMaxCompletionTokens // a service may want it or refuse it
	case says("temperature"):
		flag = noTemperature
	case says("stream_options"):
		flag = noStreamOptions
	case says("reasoning"):
		flag = noReasoningReplay
	case stopParameter.MatchString(text):
		flag = noStop
	}
	return flag &^ q
}
