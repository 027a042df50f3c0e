package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/termtext"
)

// printJSON writes v as one line. What JSON allows but a terminal would obey is
// escaped, which leaves the value the same.
func (a *app) printJSON(v any) error {
	var encoded bytes.Buffer
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r <= '~' || termtext.Clean(string(r)) == string(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return a.write(out)
}

// printText writes text that may come from a server, and ends its last line.
func (a *app) printText(text string) error {
	if text == "" {
		return nil
	}
	return a.write([]byte(strings.TrimSuffix(termtext.Clean(text), "\n") + "\n"))
}

func (a *app) write(data []byte) error {
	if _, err := a.stdout.Write(data); err != nil {
		return failure("%w", err)
	}
	return nil
}

// printTable aligns rows under a header. The last column is cut to the terminal.
func (a *app) printTable(header []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	const widestPadding = 60 // one long name must not push every row aside
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i := range row {
			row[i] = termtext.Line(row[i])
			widths[i] = max(widths[i], min(columns(row[i]), widestPadding))
		}
	}
	screen, last := screenWidth(a.stdout), len(header)-1
	var table strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row[:last] {
			line += cell + strings.Repeat(" ", max(widths[i]-columns(cell), 0)+2)
		}
		room := 120
		if screen > 0 {
			room = max(screen-columns(line), 20)
		}
		table.WriteString(strings.TrimRight(line+truncate(row[last], room), " ") + "\n")
	}
	return a.printText(table.String())
}

func columns(s string) (n int) {
	for _, r := range s {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}

func truncate(s string, room int) string {
	if columns(s) <= room {
		return s
	}
	for i, r := range s {
		if room -= columns(string(r)); room < 1 {
			return s[:i] + "…"
		}
	}
	return s
}

// summary returns the first line of a description.
func summary(description string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	return line
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// screenWidth returns the columns of the terminal that w is, or 0.
func screenWidth(w io.Writer) (n int) {
	if f, ok := w.(*os.File); ok {
		n, _, _ = term.GetSize(int(f.Fd()))
	}
	return n
}

// contentText returns a block's text, or a note of what stands in its place.
func contentText(c mcp.Content) string {
	switch {
	case c.Type == "text":
		return c.Text
	case c.Resource != nil:
		return resourceText(*c.Resource)
	case c.Data != "":
		return binaryNote(c.MIMEType, c.Data)
	}
	return "[" + strings.TrimSpace(string(c.Type)+" "+c.URI) + "]"
}

func resourceText(r mcp.ResourceContents) string {
	if r.Blob != "" {
		return binaryNote(r.MIMEType, r.Blob)
	}
	return r.Text
}

func binaryNote(mimeType, encoded string) string {
	if mimeType == "" {
		mimeType = "binary data"
	}
	return fmt.Sprintf("[%s, %d bytes]", mimeType, base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "="))))
}

// orEmpty makes a list encode as [] and never as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
