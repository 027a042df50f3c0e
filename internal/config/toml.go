package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	"github.com/patchbay/patchbay/mcp"
)

// parseTOML gives a TOML file the tree that the same settings have in JSON. The
// decoder judges the file. It keeps neither order nor places, so the tree is
// built from the parser.
func (t *source) parseTOML() (*hujson.Value, error) {
	if err := t.checkTOMLSize(); err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(t.data, new(map[string]any)); err != nil {
		line, column := 1, 1
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column = at.Position()
		}
		// What follows would quote a value, which may be a secret.
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": ")
		offset := t.offset(line, column)
		if r, size := utf8.DecodeRune(t.data[offset:]); size > 1 { // the decoder would name its first byte
			cause = fmt.Sprintf("%U %q cannot stand here: write plain spaces and straight quotes", r, r)
		}
		return nil, t.errorAt(offset, errors.New("this is not valid TOML: "+cause))
	}
	root, tree := &hujson.Object{}, tomlTree{}
	current := root
	var p unstable.Parser
	for p.Reset(t.data); p.NextExpression(); {
		switch e := p.Expression(); e.Kind {
		case unstable.KeyValue:
			tree.set(current, e)
		case unstable.Table:
			parent, key := tree.descend(root, e)
			current = tree.table(parent, key)
		case unstable.ArrayTable:
			parent, key := tree.descend(root, e)
			list, ok := tree.member(parent, key, &hujson.Array{}).(*hujson.Array)
			if current = new(hujson.Object); ok {
				list.Elements = append(list.Elements, hujson.Value{Value: current, StartOffset: int(key.Raw.Offset)})
			}
		}
	}
	return &hujson.Value{Value: root}, p.Error()
}

// maxTOMLBytes is far below the limit for JSON, where Claude Code keeps history.
const maxTOMLBytes = 1 << 20

// checkTOMLSize goes before the decoder, which recurses on each part of a key.
func (t *source) checkTOMLSize() error {
	if len(t.data) > maxTOMLBytes {
		return t.errorAt(0, &mcp.LimitError{Limit: "TOML config file size in bytes", Max: maxTOMLBytes})
	}
	var p unstable.Parser
	for p.Reset(t.data); p.NextExpression(); {
		if e := p.Expression(); tomlDepth(e) > maxDepth {
			key := e.Key()
			key.Next()
			return t.errorAt(int(key.Node().Raw.Offset), &mcp.LimitError{Limit: "config nesting in levels", Max: maxDepth})
		}
	}
	return nil // the decoder reports any mistake
}

// tomlDepth returns the levels that one header, pair or value goes down.
func tomlDepth(n *unstable.Node) int {
	own, below := 0, 0
	for children := n.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.Key {
			own++
		} else {
			below = max(below, tomlDepth(child))
		}
	}
	if n.Kind == unstable.Array {
		own++
	}
	return own + below
}

// A tomlTree finds the members of the tables built so far.
type tomlTree map[tomlKey]hujson.ValueTrimmed

type tomlKey struct {
	table *hujson.Object
	name  string
}

// member returns what parent has under key, after adding fresh if that is nothing.
func (t tomlTree) member(parent *hujson.Object, key *unstable.Node, fresh hujson.ValueTrimmed) hujson.ValueTrimmed {
	k, at := tomlKey{parent, string(key.Data)}, int(key.Raw.Offset)
	if t[k] == nil {
		t[k] = fresh
		parent.Members = append(parent.Members, hujson.ObjectMember{
			Name: hujson.Value{Value: hujson.String(k.name), StartOffset: at}, Value: hujson.Value{Value: fresh, StartOffset: at},
		})
	}
	return t[k]
}

// table returns the table that key names. Of an array of tables that is the last.
func (t tomlTree) table(parent *hujson.Object, key *unstable.Node) *hujson.Object {
	found := t.member(parent, key, &hujson.Object{})
	if list, ok := found.(*hujson.Array); ok && len(list.Elements) > 0 {
		found = list.Elements[len(list.Elements)-1].Value
	}
	if table, ok := found.(*hujson.Object); ok {
		return table
	}
	return &hujson.Object{} // the decoder has refused such a file
}

// descend follows e's dotted key, and returns its last part and the table for it.
func (t tomlTree) descend(table *hujson.Object, e *unstable.Node) (*hujson.Object, *unstable.Node) {
	parts := e.Key()
	for parts.Next() && !parts.IsLast() {
		table = t.table(table, parts.Node())
	}
	return table, parts.Node()
}

func (t tomlTree) set(table *hujson.Object, pair *unstable.Node) {
	parent, key := t.descend(table, pair)
	t.member(parent, key, t.convert(pair.Value(), int(key.Raw.Offset)))
}

func (t tomlTree) convert(n *unstable.Node, at int) hujson.ValueTrimmed {
	text := string(n.Data)
	switch n.Kind {
	case unstable.Array:
		list := &hujson.Array{}
		for items := n.Children(); items.Next(); {
			start := max(at, int(items.Node().Raw.Offset))
			list.Elements = append(list.Elements, hujson.Value{Value: t.convert(items.Node(), start), StartOffset: start})
		}
		return list
	case unstable.InlineTable:
		table := &hujson.Object{}
		for pairs := n.Children(); pairs.Next(); {
			t.set(table, pairs.Node())
		}
		return table
	case unstable.Bool:
		return hujson.Literal(text)
	case unstable.Integer:
		if i, err := strconv.ParseInt(text, 0, 64); err == nil {
			return hujson.Int(i)
		}
	case unstable.Float:
		if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return hujson.Literal(strings.TrimPrefix(strings.ReplaceAll(text, "_", ""), "+")) // as spelled: 3.10 is not 3.1
		}
	}
	return hujson.String(text)
}
