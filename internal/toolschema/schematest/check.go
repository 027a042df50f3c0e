// Package schematest checks tool schemas against the rules of model providers.
// It shares no code with the repair that it judges.
package schematest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type object = map[string]any

// Check returns every way in which schema breaks the rules of the named
// provider: "openai", "anthropic", "gemini", or "portable" for the rest.
func Check(schema []byte, provider string) error {
	c := &checker{provider: provider}
	dec := json.NewDecoder(bytes.NewReader(schema))
	dec.UseNumber()
	if err := dec.Decode(&c.root); err != nil {
		return err
	}
	if c.root["type"] != "object" {
		c.fail("", "the root is not an object")
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "$ref"} {
		if _, ok := c.root[keyword]; ok {
			c.fail("", keyword+" at the root")
		}
	}
	properties, _ := c.root["properties"].(object)
	for name := range properties {
		if provider == "anthropic" && !anthropicKey.MatchString(name) {
			c.fail("", "the property name "+name)
		}
	}
	c.walk("", c.root)
	return errors.Join(c.errs...)
}

var anthropicKey = regexp.MustCompile(`^[\w.-]{1,64}$`)

type checker struct {
	provider string
	root     object
	errs     []error
}

func (c *checker) fail(path, problem string) {
	c.errs = append(c.errs, fmt.Errorf("%s/: %s", path, problem))
}

func (c *checker) walk(path string, v any) {
	s, ok := v.(object)
	if !ok {
		c.fail(path, "not a schema object")
		return
	}
	types, _ := s["type"].([]any)
	types = append(types, s["type"])
	if _, ok := s["properties"].(object); !ok && slices.Contains(types, "object") {
		c.fail(path, "an object without properties")
	}
	if _, ok := s["items"]; !ok && slices.Contains(types, "array") {
		c.fail(path, "an array without items")
	}
	if ref, ok := s["$ref"].(string); ok {
		defs, _ := c.root["$defs"].(object)
		if c.provider == "portable" || defs[strings.TrimPrefix(ref, "#/$defs/")] == nil {
			c.fail(path, "the reference "+ref)
		}
	}
	if c.provider == "gemini" {
		c.gemini(path, s)
	}
	for keyword, member := range s {
		switch keyword {
		case "properties", "$defs", "definitions":
			children, _ := member.(object)
			for name, child := range children {
				c.walk(path+"/"+keyword+"/"+name, child)
			}
		case "anyOf", "oneOf", "allOf":
			children, _ := member.([]any)
			for i, child := range children {
				c.walk(fmt.Sprintf("%s/%s/%d", path, keyword, i), child)
			}
		case "items", "additionalProperties":
			if _, flag := member.(bool); !flag || keyword == "items" {
				c.walk(path+"/"+keyword, member)
			}
		}
	}
}

func (c *checker) gemini(path string, s object) {
	if _, ok := s["anyOf"]; ok {
		if len(s) > 1 {
			c.fail(path, "anyOf is not alone")
		}
		return
	}
	typ, _ := s["type"].(string)
	allowed, ok := map[string]string{
		"string": "enum format pattern minLength maxLength", "number": "minimum maximum", "integer": "minimum maximum",
		"boolean": "", "array": "items minItems maxItems", "object": "properties required",
	}[typ]
	if !ok {
		c.fail(path, fmt.Sprint("the type ", s["type"]))
	}
	for keyword := range s {
		if !slices.Contains(strings.Fields(allowed+" type description nullable"), keyword) {
			c.fail(path, keyword+" on type "+typ)
		}
	}
	if format, ok := s["format"]; ok && format != "date-time" {
		c.fail(path, fmt.Sprint("the format ", format))
	}
	choices, _ := s["enum"].([]any)
	for _, choice := range choices {
		if text, _ := choice.(string); text == "" {
			c.fail(path, fmt.Sprintf("%#v in an enum", choice))
		}
	}
	required, _ := s["required"].([]any)
	properties, _ := s["properties"].(object)
	for _, name := range required {
		if properties[fmt.Sprint(name)] == nil {
			c.fail(path, fmt.Sprint(name, " is required but not declared"))
		}
	}
}
