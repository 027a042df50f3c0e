package markdown

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// styledBytes is the longest paragraph, heading or cell that gets links and emphasis.
// Parsing broken ones takes quadratic time, so a longer one is shown as written.
const styledBytes = 8 << 10

func inlineParsers() []util.PrioritizedValue {
	all := append(parser.DefaultInlineParsers(), util.Prioritized(extension.NewStrikethroughParser(), 500))
	for i := range all {
		all[i].Value = bounded{all[i].Value.(parser.InlineParser)}
	}
	return all
}

// bounded keeps a parser out of blocks that are longer than styledBytes.
type bounded struct{ parser.InlineParser }

func (b bounded) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if lines := parent.Lines(); lines.Len() > 0 && lines.At(lines.Len()-1).Stop-lines.At(0).Start > styledBytes {
		return nil
	}
	return b.InlineParser.Parse(parent, block, pc)
}

func (b bounded) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	if closer, ok := b.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, pc)
	}
}
