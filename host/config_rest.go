package host

import (
	"encoding/json"

	"github.com/patchbay/patchbay/rest"
)

func (v configValue) restAPI() *rest.API {
	api := &rest.API{}
	configKeys{
		"url":           assign(&api.URL, configValue.name),
		"authHeader":    assign(&api.AuthHeader, configValue.name),
		"responseBytes": assign(&api.ResponseBytes, configValue.size),
		"instructions":  assign(&api.Instructions, configValue.literal),
		"tools":         func(v configValue) { api.Tools = listOf(v, configValue.restTool) },
	}.section(v)
	return api
}

// restTool expands no variable in what a model reads, which must hold no secret.
func (v configValue) restTool() (t rest.Tool) {
	configKeys{
		"name":        assign(&t.Name, configValue.literal),
		"title":       assign(&t.Title, configValue.literal),
		"description": assign(&t.Description, configValue.literal),
		"method":      assign(&t.Method, configValue.name),
		"path":        assign(&t.Path, configValue.name),
		"query":       assign(&t.Query, configValue.literals),
		"body":        assign(&t.Body, configValue.literal),
		"inputSchema": assign(&t.InputSchema, configValue.object),
		"mutates":     func(v configValue) { t.Mutating = new(v.boolean()) },
	}.section(v)
	return t
}

// object returns an object as standard JSON, without its comments and spacing.
func (v configValue) object() json.RawMessage {
	if v.kind() != '{' {
		v.expected("an object")
		return nil
	}
	value := v.json.Clone()
	value.Minimize()
	return value.Pack()
}
