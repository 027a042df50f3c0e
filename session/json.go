package session

import (
	"maps"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// The listed types embed a definition that has JSON methods. Without methods of
// their own they would inherit those, and silently lose the Session's names.

// ownFields points to the fields that a Session adds to a definition, by their
// names in JSON.
type ownFields map[string]any

// encode adds the fields to a copy of extra, in place of any member of the same
// name that the server made up, and encodes the definition that holds extra.
func (own ownFields) encode(definition any, extra *mcp.Fields) (_ []byte, err error) {
	members := mcp.Fields{}
	maps.Copy(members, *extra)
	for name, field := range own {
		if members[name], err = codec.Marshal(field); err != nil {
			return nil, err
		}
	}
	*extra = members
	return codec.Marshal(definition)
}

// decode undoes encode.
func (own ownFields) decode(data []byte, definition any, extra *mcp.Fields) error {
	if err := codec.Unmarshal(data, definition); err != nil {
		return err
	}
	for name, field := range own {
		if raw, ok := (*extra)[name]; ok {
			if err := codec.Unmarshal(raw, field); err != nil {
				return err
			}
			delete(*extra, name)
		}
	}
	if len(*extra) == 0 {
		*extra = nil
	}
	return nil
}

func (t *Tool) own() ownFields {
	return ownFields{
		"server": &t.Server, "qualifiedName": &t.QualifiedName, "alias": &t.Alias,
		"mutating": &t.Mutating, "needsApproval": &t.NeedsApproval,
	}
}

func (p *Prompt) own() ownFields {
	return ownFields{"server": &p.Server, "qualifiedName": &p.QualifiedName, "alias": &p.Alias}
}

func (r *Resource) own() ownFields { return ownFields{"server": &r.Server} }

func (t *Template) own() ownFields { return ownFields{"server": &t.Server} }

// MarshalJSON encodes the definition, with the other fields among its members.
func (t Tool) MarshalJSON() ([]byte, error) { return t.own().encode(&t.Tool, &t.Extra) }

// UnmarshalJSON undoes MarshalJSON.
func (t *Tool) UnmarshalJSON(data []byte) error { return t.own().decode(data, &t.Tool, &t.Extra) }

// MarshalJSON encodes the definition, with the other fields among its members.
func (p Prompt) MarshalJSON() ([]byte, error) { return p.own().encode(&p.Prompt, &p.Extra) }

// UnmarshalJSON undoes MarshalJSON.
func (p *Prompt) UnmarshalJSON(data []byte) error { return p.own().decode(data, &p.Prompt, &p.Extra) }

// MarshalJSON encodes the definition, with "server" among its members.
func (r Resource) MarshalJSON() ([]byte, error) { return r.own().encode(&r.Resource, &r.Extra) }

// UnmarshalJSON undoes MarshalJSON.
func (r *Resource) UnmarshalJSON(data []byte) error {
	return r.own().decode(data, &r.Resource, &r.Extra)
}

// MarshalJSON encodes the definition, with "server" among its members.
func (t Template) MarshalJSON() ([]byte, error) { return t.own().encode(&t.ResourceTemplate, &t.Extra) }

// UnmarshalJSON undoes MarshalJSON.
func (t *Template) UnmarshalJSON(data []byte) error {
	return t.own().decode(data, &t.ResourceTemplate, &t.Extra)
}
