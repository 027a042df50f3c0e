package adapt

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// Unsupported reports that a client cannot be asked for an input. It matches
// errors.ErrUnsupported.
type Unsupported struct {
	What  string
	Needs json.RawMessage // the client capabilities that would allow it
}

func (e *Unsupported) Error() string { return "the client does not support " + e.What }

// Is implements the match with errors.ErrUnsupported.
func (e *Unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

func unsupported(what, needs string) error {
	return &Unsupported{What: what, Needs: json.RawMessage(needs)}
}

// Input adapts a request for input to a client with the given revision and
// capabilities. The error is an *Unsupported if that client cannot be asked.
func Input(rev *revision.Revision, caps *mcp.ClientCapabilities, in mcp.InputRequest) (mcp.InputRequest, error) {
	var err error
	if in.Params, err = codec.Arguments(in.Params, codec.DefaultMaxDepth); err != nil {
		return in, fmt.Errorf("the params of %s: %w", in.Method, err)
	}
	switch in.Method {
	case mcp.MethodListRoots:
		if caps.Roots == nil {
			err = unsupported("roots", `{"roots":{}}`)
		}
	case mcp.MethodCreateMessage:
		in.Params, err = sampling(rev, caps.Sampling, in.Params)
	case mcp.MethodElicit:
		in.Params, err = elicitation(rev, caps.Elicitation, in.Params)
	default:
		err = fmt.Errorf("%q is not a kind of input", in.Method)
	}
	return in, err
}

func sampling(rev *revision.Revision, can *mcp.SamplingCapability, raw []byte) ([]byte, error) {
	if can == nil {
		return nil, unsupported("sampling", `{"sampling":{}}`)
	}
	var p mcp.CreateMessageParams
	if err := codec.Unmarshal(raw, &p); err != nil {
		return nil, fmt.Errorf("a sampling request: %w", err)
	}
	tools := len(p.Tools) > 0 || p.ToolChoice != nil
	var messages []mcp.SamplingMessage
	for _, m := range p.Messages {
		for _, block := range m.Content {
			tools = tools || block.Type == mcp.ContentToolUse || block.Type == mcp.ContentToolResult
			if !fits(rev, &block) {
				block = mcp.Text(fmt.Sprintf("[%s content was left out]", block.Type))
			}
			messages = append(messages, mcp.SamplingMessage{Role: m.Role, Content: mcp.SamplingContent{block}})
		}
	}
	if tools && (can.Tools == nil || !rev.SamplingTools) {
		return nil, unsupported("tools in sampling", `{"sampling":{"tools":{}}}`)
	}
	if !rev.SamplingTools {
		p.Messages, p.Tools = messages, nil // one block to a message
	} else if can.Context == nil {
		p.IncludeContext = ""
	}
	for i, t := range p.Tools {
		p.Tools[i] = Tool(rev, t)
	}
	return codec.Marshal(p)
}

func elicitation(rev *revision.Revision, can *mcp.ElicitationCapability, raw []byte) ([]byte, error) {
	var p mcp.ElicitParams
	err := codec.Unmarshal(raw, &p)
	switch {
	case err != nil:
		return nil, fmt.Errorf("an elicitation request: %w", err)
	case p.Mode == mcp.ElicitURL:
		if can == nil || can.URL == nil || !rev.URLElicitation {
			return nil, unsupported("URL elicitation", `{"elicitation":{"url":{}}}`)
		}
		if p.URL == "" {
			return nil, errors.New("a URL elicitation has no URL")
		}
		if !rev.URLError {
			p.ElicitationID = ""
		} else if p.ElicitationID == "" {
			p.ElicitationID = rand.Text()
		}
		return codec.Marshal(p)
	case p.Mode != "" && p.Mode != mcp.ElicitForm:
		return nil, fmt.Errorf("%q is not a mode of elicitation", p.Mode)
	case can == nil || can.Form == nil && can.URL != nil || !rev.Elicitation:
		return nil, unsupported("form elicitation", `{"elicitation":{"form":{}}}`)
	}
	if p.RequestedSchema == nil {
		p.RequestedSchema = []byte(`{"type":"object"}`)
	}
	if !IsObjectSchema(p.RequestedSchema) {
		return nil, errors.New(`the schema of a form must have the type "object"`)
	}
	if codec.Get(p.RequestedSchema, "properties") == nil {
		p.RequestedSchema = append(codec.AppendMembers([]byte(`{"properties":{}`), p.RequestedSchema), '}')
	}
	if !rev.URLElicitation {
		p.Mode = ""
		if p.RequestedSchema, err = plainForm(p.RequestedSchema); err != nil {
			return nil, err
		}
	}
	return codec.Marshal(p)
}

// plainForm rewrites a form for the revision that has neither titled options nor
// multiple choice. A multiple choice is left out if it is optional.
func plainForm(schema []byte) (out []byte, err error) {
	var required []string
	for name := range codec.Elements(codec.Get(schema, "required")) {
		required = append(required, codec.Unquote(name))
	}
	out = replace(schema, "properties", func(properties []byte) []byte {
		return rewrite(properties, func(name string, field []byte) []byte {
			if codec.Unquote(codec.Get(field, "type")) != "array" {
				return plainChoice(field)
			}
			if slices.Contains(required, name) {
				err = unsupported("forms with multiple choice", `{"elicitation":{"form":{}}}`)
			}
			return nil
		})
	})
	return out, err
}

func plainChoice(field []byte) []byte {
	options := codec.Get(field, "oneOf")
	if options == nil {
		return field
	}
	values, titles := []byte(`{"enum":[`), []byte(`],"enumNames":[`)
	for option := range codec.Elements(options) {
		values = codec.AppendString(codec.AppendComma(values), codec.Unquote(codec.Get(option, "const")))
		titles = codec.AppendString(codec.AppendComma(titles), codec.Unquote(codec.Get(option, "title")))
	}
	rest := replace(field, "oneOf", func([]byte) []byte { return nil })
	return append(codec.AppendMembers(append(append(values, titles...), ']'), rest), '}')
}
