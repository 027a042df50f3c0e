package agui

import (
	"cmp"
	"errors"

	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

// The codes of RUN_ERROR, besides the kinds of a turn's failure.
const (
	codeInvalidInput  = "invalid_input"
	codeInvalidAnswer = "invalid_answer"
	codeInterrupted   = "interrupts_open"
	codeBusy          = "busy"
	codeDeleted       = "deleted"
	codeUnavailable   = "unavailable"
	codeInternal      = "internal"
)

// A refusal is an error whose words are meant for the client.
type refusal struct{ event }

func (r *refusal) Error() string { return r.Message }

func refuse(code, words string) *refusal {
	return &refusal{event{Type: "RUN_ERROR", Code: code, Message: words}}
}

// explain returns what a client may know of an error, and whether that is all of it.
func explain(err error) (e event, whole bool) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.event, true
	}
	if limit, ok := errors.AsType[*mcp.LimitError](err); ok {
		return refuse(codeInvalidInput, limit.Error()).event, true
	}
	switch {
	case errors.Is(err, thread.ErrBusy):
		return refuse(codeBusy, "The last message is still being answered.").event, true
	case errors.Is(err, thread.ErrAnswered):
		return refuse(codeInvalidAnswer, "That question is no longer open.").event, true
	case errors.Is(err, store.ErrNotFound):
		return refuse(codeDeleted, "The thread was deleted.").event, true
	case errors.Is(err, thread.ErrStore), errors.Is(err, client.ErrClosed):
		return refuse(codeUnavailable, "The service is not available at the moment.").event, false
	}
	return refuse(codeInternal, "The server could not do that. Its log has the cause.").event, false
}

// causes stands in for a provider's own words, which may name keys, accounts and
// addresses of the operator's.
var causes = map[llm.ErrorKind]string{
	llm.KindRateLimit:        "The model's service is getting too many requests. Try again in a moment.",
	llm.KindOverloaded:       "The model's service is overloaded or cannot be reached.",
	llm.KindQuota:            "The account at the model's service has no credit left.",
	llm.KindAuthentication:   "The model's service did not accept this server's key.",
	llm.KindTooLong:          "The conversation is longer than the model can read.",
	llm.KindFiltered:         "The model's service blocked the request or the answer.",
	llm.KindUnsupportedInput: "The model cannot read something in this conversation, such as an attachment.",
	llm.KindUnknownModel:     "The model's service does not have the model that this server asks for.",
	thread.KindLimit:         "The turn reached a limit before the model had answered.",
	thread.KindNoAnswer:      "The model ended its turn without an answer.",
	thread.KindStore:         "The turn could not be stored.",
}

func turnFailed(f *thread.Failure) event {
	return refuse(cmp.Or(string(f.Kind), "failed"), cmp.Or(causes[f.Kind], "The model did not finish its answer. The server's log has the cause.")).event
}
