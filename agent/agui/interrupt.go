package agui

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/elicitation"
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
		arguments := json.RawMessage(`{"type":"object"}`)
		if q.Tool != nil && q.Tool.InputSchema != nil {
			arguments = q.Tool.InputSchema
		}
		in.Reason, in.Message = "tool_call", fmt.Sprintf("Allow %s with %s?", q.Call.Name, q.Call.Arguments)
		in.ResponseSchema, in.Metadata.Arguments = fmt.Appendf(nil, approvalSchema, arguments), string(q.Call.Arguments)
	}
	return in
}

// A resume is a client's answer to one interrupt.
type resume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
	Metadata    struct {
		Action elicitation.Action `json:"action"`
	} `json:"metadata"`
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
	case r.Status == "cancelled" && r.Metadata.Action == elicitation.Decline:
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
	var fields map[string]json.RawMessage // raw, so that no number is rounded
	if len(payload) > 0 && json.Unmarshal(payload, &fields) != nil {
		return elicitation.Answer{}, errors.New("the payload is not an object")
	}
	answer := elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{}}
	for name, value := range fields {
		if string(value) != "null" {
			answer.Values[name] = value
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
