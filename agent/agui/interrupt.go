package agui

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// approvalSchema is AG-UI's pattern for approving with edits, and a reason for a no.
const approvalSchema = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},` +
	`"reason":{"type":"string","description":"Why the call is declined. The model reads it."},"editedArgs":%s}}`

// asInterrupt puts a question in AG-UI's terms. toolCallID is that of its call, if it has one.
func asInterrupt(q agent.Question, toolCallID string) interrupt {
	in := interrupt{ID: q.ID, ToolCallID: toolCallID, Metadata: metadata{Tool: q.Call.Name}}
	switch {
	case q.Form != nil:
		in.Reason, in.Message, in.Metadata.Fields = "input_required", q.Form.Message, q.Form.Fields
		if q.Form.Params != nil {
			in.ResponseSchema = q.Form.Params.RequestedSchema
		}
	case q.Link != nil:
		// A client that knows neither reason shows only the message.
		in.Reason, in.Message = "patchbay:link", q.Link.Message+"\n"+q.Link.URL
		in.Metadata.URL, in.Metadata.Host, in.Metadata.Warnings = q.Link.URL, q.Link.Host, q.Link.Warnings
		if q.Login != "" {
			in.Reason, in.Metadata.Tool = "patchbay:login", q.Login
		}
	default:
		in.Reason, in.Message = "tool_call", fmt.Sprintf("Allow %s with %s?", q.Call.Name, q.Call.Arguments)
		in.ResponseSchema, in.Metadata.Arguments = fmt.Appendf(nil, approvalSchema, editedArgsSchema(q)), string(q.Call.Arguments)
	}
	return in
}

// localRef matches the start of a reference to a schema's own root.
var localRef = regexp.MustCompile(`("\$ref"\s*:\s*"#)([/"])`)

// editedArgsSchema returns the schema of a call's arguments, with its references
// changed to hold within [approvalSchema].
func editedArgsSchema(q agent.Question) []byte {
	switch {
	case q.Tool == nil || !codec.IsObject(q.Tool.InputSchema):
		return []byte(`{"type":"object"}`)
	case codec.Get(q.Tool.InputSchema, "$id") != nil: // then it stays a root
		return q.Tool.InputSchema
	}
	return localRef.ReplaceAll(q.Tool.InputSchema, []byte("${1}/properties/editedArgs${2}"))
}

// A resume is a client's answer to one interrupt.
type resume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
	Metadata    json.RawMessage `json:"metadata"`
}

// readAnswers returns the answers to the open questions, which AG-UI wants all at
// once. An entry for a question that was answered earlier is a replay, and is
// passed over.
func readAnswers(entries []resume, open []agent.Question, asked map[string]bool) (map[string]elicitation.Answer, error) {
	answers := map[string]elicitation.Answer{}
	for _, entry := range entries {
		if !asked[entry.InterruptID] {
			return nil, refuse(codeInvalidAnswer, fmt.Sprintf("The thread has no interrupt %.100q.", entry.InterruptID))
		}
		if i := slices.IndexFunc(open, func(q agent.Question) bool { return q.ID == entry.InterruptID }); i >= 0 {
			answer, err := entry.answer(open[i])
			if err != nil {
				return nil, invalidAnswer(entry.InterruptID, err)
			}
			answers[entry.InterruptID] = answer
		}
	}
	if len(answers) > 0 && len(answers) < len(open) {
		return nil, refuse(codeInterrupted, "Every open question needs an answer.")
	}
	return answers, nil
}

func (r resume) answer(q agent.Question) (elicitation.Answer, error) {
	switch {
	case r.Status == "cancelled" && codec.Unquote(codec.Get(r.Metadata, "action")) == string(elicitation.Decline):
		return elicitation.Answer{Action: elicitation.Decline}, nil
	case r.Status == "cancelled":
		return elicitation.Answer{Action: elicitation.Cancel}, nil
	case r.Status != "resolved":
		return elicitation.Answer{}, errors.New("the status is neither resolved nor cancelled")
	case q.Form != nil:
		return formAnswer(r.Payload, q.Form)
	case q.Link != nil:
		return elicitation.Answer{Action: elicitation.Accept}, nil
	}
	var p struct {
		Approved   *bool            `json:"approved"`
		Reason     string           `json:"reason"`
		EditedArgs *json.RawMessage `json:"editedArgs"`
	}
	switch {
	case json.Unmarshal(r.Payload, &p) != nil || p.Approved == nil:
		return elicitation.Answer{}, errors.New(`the payload is not an object with "approved"`)
	case !*p.Approved:
		return elicitation.Answer{Action: elicitation.Decline, Reason: p.Reason}, nil
	case p.EditedArgs != nil:
		return elicitation.Answer{Action: elicitation.Accept, Arguments: *p.EditedArgs}, nil
	}
	return elicitation.Answer{Action: elicitation.Accept}, nil
}

func formAnswer(payload json.RawMessage, form *elicitation.Form) (elicitation.Answer, error) {
	if !codec.IsNull(payload) && !codec.IsObject(payload) {
		return elicitation.Answer{}, errors.New("the payload is not an object")
	}
	answer := elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{}}
	for name, value := range codec.Members(payload) {
		if len(answer.Values) == maxEntries {
			return elicitation.Answer{}, errTooMany
		}
		if !codec.IsNull(value) {
			answer.Values[string(name)] = json.RawMessage(value) // raw, so that no number is rounded
		}
	}
	return answer, form.Check(answer.Values)
}

// invalidAnswer refuses an answer, with the violations that a page shows by field.
func invalidAnswer(interruptID string, err error) *refusal {
	r := refuse(codeInvalidAnswer, "The answer does not fit: "+err.Error())
	r.Metadata.InterruptID = interruptID
	if invalid, ok := errors.AsType[*mcp.ValidationError](err); ok {
		r.Metadata.Violations = invalid.Violations
	}
	return r
}
