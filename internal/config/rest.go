package config

import (
	"encoding/json"

	"github.com/patchbay/patchbay/rest"
)

func (v value) restAPI() *rest.API {
	api := &rest.API{}
	table{
		"url":           assign(&api.URL, value.name),
		"authHeader":    assign(&api.AuthHeader, value.name),
		"responseBytes": assign(&api.ResponseBytes, value.size),
		"instructions":  assign(&api.Instructions, value.literal),
		"tools":         func(v value) { api.Tools = listOf(v, value.restTool) },
	}.section(v)
	return api
}

// restTool expands no variable in what a model reads, which must hold no secret.
func (v value) restTool() (t rest.Tool) {
	table{
		"name":        assign(&t.Name, value.literal),
		"title":       assign(&t.Title, value.literal),
		"description": assign(&t.Description, value.literal),
		"method":      assign(&t.Method, value.name),
		"path":        assign(&t.Path, value.name),
		"query":       assign(&t.Query, value.literals),
		"body":        assign(&t.Body, value.literal),
		"inputSchema": assign(&t.InputSchema, value.object),
		"mutates":     func(v value) { t.Mutating = new(v.boolean()) },
	}.section(v)
	return t
}

// object returns an object as standard JSON, without its comments and spacing.
func (v value) object() json.RawMessage {
	if v.kind() != '{' {
		v.expected("an object")
		return nil
	}
	value := v.json.Clone()
	value.Minimize()
	return value.Pack()
}
