package gemini

import (
	"strings"

	"github.com/patchbay/patchbay/llm/internal/wire"
)

const (
	useBudget   wire.Quirks = 1 << iota // thinking takes a number of tokens, not a level
	textReplies                         // a function's response holds no media
	noSignatureReplay
	noToolMedia

	perRequest = noSignatureReplay | noToolMedia
)

func knownQuirks(model string) wire.Quirks {
	if strings.HasPrefix(model, "gemini-2") {
		return useBudget | textReplies
	}
	return 0
}

// mend returns the quirk to flip so that the service takes a request that it
// has refused, or 0.
func mend(r wire.Refusal, q wire.Quirks) wire.Quirks {
	var flag wire.Quirks
	switch {
	case r.Says("signature"):
		flag = noSignatureReplay
	case r.Says("thinking level is not supported"):
		flag = useBudget
	case r.Says("multimodal function response", "function_response.parts"):
		flag = textReplies
	case r.Says("image", "audio", "mime", "document", "modality"):
		flag = noToolMedia
	}
	return flag &^ q
}
