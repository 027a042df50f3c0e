// Package nesting bounds how deeply a model's Markdown may nest. goldmark visits
// every open list and quote for each line and each marker, so without a bound a
// short text can keep it busy for minutes.
package nesting

import (
	"slices"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Max is how many lists and quotes may lie within each other. Deeper markers stay text.
const Max = 16

// BlockParsers returns goldmark's default block parsers, kept to [Max].
func BlockParsers() []util.PrioritizedValue {
	all := parser.DefaultBlockParsers()
	containers := []parser.BlockParser{parser.NewListParser(), parser.NewBlockquoteParser()} // each is a singleton
	for i := range all {
		if p := all[i].Value.(parser.BlockParser); slices.Contains(containers, p) {
			all[i].Value = bounded{p}
		}
	}
	return all
}

type bounded struct{ parser.BlockParser }

func (b bounded) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindListItem || n.Kind() == ast.KindBlockquote {
			depth++
		}
	}
	if depth >= Max {
		return nil, parser.NoChildren
	}
	return b.BlockParser.Open(parent, reader, pc)
}
