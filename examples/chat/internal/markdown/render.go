package markdown

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// narrowest is the least width of nested text and of a table's column.
const narrowest = 8

// A renderer turns the nodes of one source into lines.
type renderer struct{ source []byte }

func (r renderer) block(node ast.Node, width int) []styled.Text {
	width = max(width, narrowest)
	switch n := node.(type) {
	case *ast.Heading:
		return r.inlines(n, styled.Bold.And(styled.Magenta)).Wrap(width)
	case *ast.ThematicBreak:
		return []styled.Text{styled.Dim.Line(strings.Repeat("─", min(width, 40)))}
	case *ast.Blockquote:
		if width == narrowest { // more bars would push the words off the screen
			return r.children(n, width)
		}
		bar := styled.Dim.Line("│ ")
		return styled.Indent(r.children(n, width-2), bar, bar)
	case *ast.List:
		return r.list(n, width)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		// Code is neither wrapped nor framed, so that it can be copied.
		return styled.Indent(styled.Cyan.Block(r.verbatim(n.Lines())).Lines(), "  ", "  ")
	case *ast.HTMLBlock:
		lines := n.Lines()
		if n.HasClosure() {
			lines.Append(n.ClosureLine)
		}
		return styled.Plain.Block(r.verbatim(lines)).Wrap(width)
	case *east.Table:
		return r.table(n, width)
	}
	return r.inlines(node, styled.Plain).Wrap(width)
}

func (r renderer) children(parent ast.Node, width int) (lines []styled.Text) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if lines != nil && parent.Kind() != ast.KindListItem {
			lines = append(lines, "")
		}
		lines = append(lines, r.block(n, width)...)
	}
	if lines == nil {
		return []styled.Text{""}
	}
	return lines
}

func (r renderer) list(list *ast.List, width int) (lines []styled.Text) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := styled.Dim.Line("• ")
		if list.IsOrdered() {
			marker = styled.Dim.Linef("%d. ", number)
			number++
		}
		indent := marker.Width()
		lines = append(lines, styled.Indent(r.children(item, width-indent), marker, styled.Repeat(" ", indent))...)
	}
	return lines
}

func (r renderer) verbatim(segments *text.Segments) string {
	return strings.ReplaceAll(strings.TrimSuffix(string(segments.Value(r.source)), "\n"), "\t", "    ")
}

func (r renderer) table(table *east.Table, width int) (lines []styled.Text) {
	var rows [][]styled.Text
	widths, total := make([]int, len(table.Alignments)), 0
	style := styled.Bold
	for row := table.FirstChild(); row != nil; row, style = row.NextSibling(), styled.Plain {
		cells := make([]styled.Text, len(widths))
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = r.inlines(cell, style)
			widths[i] = max(widths[i], min(cells[i].Width(), width))
		}
		rows = append(rows, cells)
	}
	for _, w := range widths {
		total += w + 2
	}
	for ; total-2 > width && slices.Max(widths) > narrowest; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for n, cells := range rows {
		lines = append(lines, tableRow(cells, widths, table.Alignments)...)
		if n == 0 {
			lines = append(lines, styled.Dim.Line(strings.Repeat("─", max(total-2, 0))))
		}
	}
	return lines
}

// tableRow wraps each cell within its column.
func tableRow(cells []styled.Text, widths []int, alignments []east.Alignment) (lines []styled.Text) {
	left := 0
	for i, cell := range cells {
		for n, part := range cell.Wrap(widths[i]) {
			if n == len(lines) {
				lines = append(lines, "")
			}
			at := left
			if alignments[i] == east.AlignRight {
				at += widths[i] - part.Width()
			}
			lines[n] = lines[n].Pad(at) + part
		}
		left += widths[i] + 2
	}
	return lines
}

func (r renderer) inlines(parent ast.Node, style styled.Style) styled.Text {
	var out strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		out.WriteString(string(r.inline(n, style)))
	}
	return styled.Text(out.String())
}

func (r renderer) inline(node ast.Node, style styled.Style) styled.Text {
	switch n := node.(type) {
	case *ast.Text:
		value := n.Value(r.source)
		if !n.IsRaw() {
			value = unescape(value)
		}
		// Models mean their line breaks, soft ones too.
		if n.SoftLineBreak() || n.HardLineBreak() {
			return style.Block(string(value)) + "\n"
		}
		return style.Block(string(value))
	case *ast.CodeSpan:
		return r.inlines(n, style.And(styled.Cyan))
	case *ast.Emphasis:
		if n.Level > 1 {
			return r.inlines(n, style.And(styled.Bold))
		}
		return r.inlines(n, style.And(styled.Italic))
	case *east.Strikethrough:
		return r.inlines(n, style.And(styled.Struck))
	case *ast.AutoLink:
		return style.And(styled.Underline).Line(string(n.Label(r.source)))
	case *ast.Link:
		return r.link(n, n.Destination, style)
	case *ast.Image:
		return r.link(n, n.Destination, style)
	case *ast.RawHTML:
		return style.Block(r.verbatim(n.Segments))
	}
	return r.inlines(node, style)
}

// link always shows the address, since the label can claim anything.
func (r renderer) link(node ast.Node, destination []byte, style styled.Style) styled.Text {
	label, address := r.inlines(node, style.And(styled.Underline)), string(unescape(destination))
	if string(label.Strip()) == address {
		return label
	}
	return label + styled.Dim.Line(" ("+address+")")
}

func unescape(value []byte) []byte {
	return util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))
}
