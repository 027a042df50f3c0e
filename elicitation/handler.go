package elicitation

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/patchbay/patchbay/mcp"
)

// Action is what the person did with a question.
type Action = mcp.ElicitAction

// The three actions. Servers treat them differently.
const (
	Accept  = mcp.ElicitAccept  // submitted the form, or agreed to visit the link
	Decline = mcp.ElicitDecline // said no
	Cancel  = mcp.ElicitCancel  // dismissed the question without choosing
)

// Answer is a person's reply to a [Form].
type Answer struct {
	Action Action `json:"action"`

	// Values holds the fields of an accepted form by name: a string for Text
	// and Choice, a number for Number and Integer, a bool for Boolean, a
	// []string for MultiChoice, or anything that encodes to the same JSON. A
	// field that is absent or nil takes its default, if it has one.
	Values map[string]any `json:"values,omitempty"`

	// Reason and Arguments are for an agent's question whether to approve a call,
	// and no server is sent them. Reason tells the model why the call is declined.
	// Arguments, with Accept, is the JSON object to call the tool with in place
	// of the model's.
	Reason    string          `json:"reason,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// Handler answers servers' questions, in every protocol revision. Only the
// modes whose function is set are advertised, so the zero Handler grants
// nothing.
//
// The functions may be called from several goroutines at once. Their context
// ends when the question is withdrawn, and they should then return promptly.
type Handler struct {
	// Form has a form filled in.
	Form func(context.Context, *Form) (Answer, error)

	// Link asks whether to visit a link. It must show the link's host and whole
	// address, and must not open or fetch it without consent.
	Link func(context.Context, *Link) (Action, error)
}

// Request is a question as it came from a server.
type Request struct {
	// Origin names the server and, where the wire tells, the call.
	Origin mcp.Origin
	Params *mcp.ElicitParams

	// Blocking is set on a link whose call is tried again as soon as the
	// handler returns. Return only when the person has finished there.
	Blocking bool

	// Done is closed when the server reports that the visit to a link is
	// complete. It may be nil, and a server may never report.
	Done <-chan struct{}
}

// Handle parses req, puts it to Form or Link, fills in defaults and checks the
// answer. A malformed request, or one in a mode that h lacks, gives an
// [*mcp.Error] meant for the server. An answer that does not fit the form
// gives an [*mcp.ValidationError]. A function's own error is returned as it is.
func (h Handler) Handle(ctx context.Context, req *Request) (*mcp.ElicitResult, error) {
	if req == nil || req.Params == nil {
		return nil, invalid("no parameters")
	}
	switch mode := req.Params.Mode; {
	case (mode == "" || mode == mcp.ElicitForm) && h.Form != nil:
		form, err := ParseForm(req)
		if err != nil {
			return nil, err
		}
		answer, err := h.Form(ctx, form)
		if err != nil {
			return nil, err
		}
		res, err := result(answer.Action)
		if err != nil || answer.Action != Accept {
			return res, err
		}
		if res.Content, err = form.encode(answer.Values); err != nil {
			return nil, fmt.Errorf("elicitation: the answer does not fit the form: %w", err)
		}
		return res, nil
	case mode == mcp.ElicitURL && h.Link != nil:
		link, err := ParseLink(req)
		if err != nil {
			return nil, err
		}
		action, err := h.Link(ctx, link)
		if err != nil {
			return nil, err
		}
		return result(action)
	default:
		return nil, invalid("mode %q is not supported", mode)
	}
}

// DeclineAll returns a Handler that says no to every question. It suits
// unattended programs whose servers need the capability to be present.
func DeclineAll() Handler {
	return Handler{
		Form: func(context.Context, *Form) (Answer, error) { return Answer{Action: Decline}, nil },
		Link: func(context.Context, *Link) (Action, error) { return Decline, nil },
	}
}

func result(action Action) (*mcp.ElicitResult, error) {
	if action != Accept && action != Decline && action != Cancel {
		return nil, fmt.Errorf("elicitation: the action is %q, not accept, decline or cancel", action)
	}
	return &mcp.ElicitResult{Action: action}, nil
}

func invalid(format string, args ...any) error {
	return mcp.Errorf(mcp.CodeInvalidParams, "elicitation: "+format, args...)
}
