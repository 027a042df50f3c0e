package wire

import (
	"iter"

	"github.com/patchbay/patchbay/llm"
)

// Runs yields the messages in runs by one side, for the APIs in which the model
// and the user alternate and the replies of tools are the user's.
func Runs(messages []llm.Message) iter.Seq[[]llm.Message] {
	return func(yield func([]llm.Message) bool) {
		for len(messages) > 0 {
			n := 1
			for n < len(messages) && (messages[n].Role == llm.RoleAssistant) == (messages[0].Role == llm.RoleAssistant) {
				n++
			}
			if !yield(messages[:n]) {
				return
			}
			messages = messages[n:]
		}
	}
}

// Blank stands in for a message that has nothing in it, which those APIs refuse.
const Blank = "(empty)"
