package mcp

// The types of a [Reference].
const (
	RefPrompt   = "ref/prompt"
	RefResource = "ref/resource"
)

// Reference names a prompt by Name, or a resource template by URI.
type Reference struct {
	Type  string `json:"type"`
	Name  string `json:"name,omitzero"`
	Title string `json:"title,omitzero"`
	URI   string `json:"uri,omitzero"`
	Extra Fields `json:",embed"`
}

// CompleteParams asks for values that complete one argument.
type CompleteParams struct {
	Ref      Reference        `json:"ref"`
	Argument CompleteArgument `json:"argument"`
	Context  *CompleteContext `json:"context,omitzero"`
	Meta     Meta             `json:"_meta,omitzero"`
	Extra    Fields           `json:",embed"`
}

// CompleteArgument is the argument being completed, as typed so far.
type CompleteArgument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Extra Fields `json:",embed"`
}

// CompleteContext holds the arguments that were filled in already.
type CompleteContext struct {
	Arguments map[string]string `json:"arguments,omitzero"`
	Extra     Fields            `json:",embed"`
}

// CompleteResult is the answer to [CompleteParams].
type CompleteResult struct {
	Completion Completion `json:"completion"`
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Meta       `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"`
}

// Completion holds at most 100 suggested values.
type Completion struct {
	Values  []string `json:"values"`
	Total   *int     `json:"total,omitzero"`
	HasMore bool     `json:"hasMore,omitzero"`
	Extra   Fields   `json:",embed"`
}
