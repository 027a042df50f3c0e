package openai

import (
	"regexp"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/llm/internal/wire"
)

const (
	useResponses wire.Quirks = 1 << iota
	useMaxCompletionTokens
	noTemperature
	noStop
	noStreamOptions
	noEncryptedReasoning
	noReasoningReplay
	noToolMedia
	alternateRoles
	shortCallIDs
	noForcedTool
	signCalls      // a call that Gemini did not make needs a stand-in for its signature
	needsReasoning // a message that came without reasoning needs a stand-in for that

	// One bad image or value says nothing about the next request.
	perRequest = noToolMedia | noReasoningReplay | noTemperature | noStop
)

func (p *Provider) knownQuirks() wire.Quirks {
	var q wire.Quirks
	// The library knows the reasoning models, as those it refuses max_tokens for.
	probe := goopenai.ChatCompletionRequest{Model: p.opts.Model, MaxTokens: 1} //nolint:staticcheck // never sent
	reasons := goopenai.NewReasoningValidator().Validate(probe) != nil
	if reasons {
		q |= noTemperature | noStop
	}
	if p.opts.firstParty() {
		// Other services may ignore this name, which would lift the limit unseen.
		q |= useMaxCompletionTokens
	}
	if p.opts.Preset == Gemini {
		q |= signCalls
	}
	if p.opts.API == Responses || reasons && p.mayUseResponses() {
		q |= useResponses
	}
	return q
}

func (o *Options) firstParty() bool { return o.Preset == OpenAI || o.Preset == Azure }

func (p *Provider) mayUseResponses() bool {
	return p.opts.API == "" && p.opts.firstParty() && p.opts.hasResponses()
}

var (
	unwanted      = regexp.MustCompile(`unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|extra_forbidden|deprecated`)
	stopParameter = regexp.MustCompile("['\"`]stop['\"`]|: stop\\b")
	roleOrder     = regexp.MustCompile(`alternat|after (the )?role|(successive|consecutive) .*messages|role.* (cannot|must not|must) (follow|come after)`)
	badCallID     = regexp.MustCompile(`(call|tool_use)[ _.]?id|tool_calls\W+\d+\W+id`)
)

// mend returns the quirk to flip so that the service takes a request that it
// has refused, or 0.
func (p *Provider) mend(r wire.Refusal, q wire.Quirks) wire.Quirks {
	var flag wire.Quirks
	switch {
	case r.Says("v1/responses") && p.mayUseResponses():
		flag = useResponses
	case r.ForbidsForcedTool():
		flag = noForcedTool
	case r.Says("thought_signature", "thought signature") && r.Says("missing"):
		flag = signCalls
	case r.Says("reasoning_content") && r.Says("missing", "passed back"):
		flag = needsReasoning
	case roleOrder.MatchString(string(r)):
		flag = alternateRoles
	case badCallID.MatchString(string(r)) && r.Says("length", "too long", "pattern", "unique", "duplicate", "invalid tool"):
		flag = shortCallIDs
	case r.Says("image", "file", "pdf", "content[].type") && r.Says("support", "multimodal", "invalid", "unknown"), r.Says("input_audio"):
		flag = noToolMedia
	case r.Says("encrypted") && r.Says("not support"):
		flag = noEncryptedReasoning
	case r.Says("encrypted"):
		flag = noReasoningReplay
	case !unwanted.MatchString(string(r)):
	case r.Says("max_completion_tokens"):
		return useMaxCompletionTokens // a service may want it or refuse it
	case r.Says("temperature"):
		flag = noTemperature
	case r.Says("stream_options"):
		flag = noStreamOptions
	case r.Says("reasoning"):
		flag = noReasoningReplay
	case stopParameter.MatchString(string(r)):
		flag = noStop
	}
	return flag &^ q
}
