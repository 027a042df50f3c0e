package mcp

import "encoding/json"

// Origin says who is asking for sampling, elicitation or roots.
type Origin struct {
	// Server is the host's name for the server that asks.
	Server string
	// Method and Name identify the call during which it asks: Name is the tool,
	// prompt or resource URI. Both are empty where the wire does not tell.
	Method, Name string
	// Resumable says that the call can be put aside and taken up later, so that
	// the handler may return client.ErrSuspend in place of an answer.
	Resumable bool
}

// InputRequest is a request for sampling, elicitation or roots that travels
// inside a result.
type InputRequest struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitzero"`
	Extra  Fields          `json:",embed"`
}

// InputRequiredResult is an interim result, from 2026-07-28: the client is to
// send its request again, with answers under the same keys and with the state.
type InputRequiredResult struct {
	InputRequests map[string]InputRequest `json:"inputRequests,omitzero"`
	RequestState  *string                 `json:"requestState,omitzero"`
	ResultType    ResultType              `json:"resultType,omitzero"`
	Meta          Meta                    `json:"_meta,omitzero"`
	Extra         Fields                  `json:",embed"`
}

// The modes of elicitation. An empty mode means a form.
const (
	ElicitForm = "form"
	ElicitURL  = "url"
)

// ElicitParams is a server's question to a person.
type ElicitParams struct {
	Mode            string          `json:"mode,omitzero"`
	Message         string          `json:"message"`
	RequestedSchema json.RawMessage `json:"requestedSchema,omitzero"` // form
	URL             string          `json:"url,omitzero"`             // url
	ElicitationID   string          `json:"elicitationId,omitzero"`   // url, 2025-11-25 only
	Meta            Meta            `json:"_meta,omitzero"`
	Extra           Fields          `json:",embed"`
}

// ElicitAction is what a person did with a question.
type ElicitAction string

// The actions.
const (
	ElicitAccept  ElicitAction = "accept"  // answered
	ElicitDecline ElicitAction = "decline" // said no
	ElicitCancel  ElicitAction = "cancel"  // dismissed it without choosing
)

// ElicitResult is a person's answer.
type ElicitResult struct {
	Action  ElicitAction    `json:"action"`
	Content json.RawMessage `json:"content,omitzero"` // an object, for an accepted form
	Meta    Meta            `json:"_meta,omitzero"`
	Extra   Fields          `json:",embed"`
}

// Root is a directory or file that a server may work in.
type Root struct {
	URI   string `json:"uri"`
	Name  string `json:"name,omitzero"`
	Meta  Meta   `json:"_meta,omitzero"`
	Extra Fields `json:",embed"`
}

// ListRootsResult holds a client's roots.
type ListRootsResult struct {
	Roots []Root `json:"roots"`
	Meta  Meta   `json:"_meta,omitzero"`
	Extra Fields `json:",embed"`
}
