package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
)

// previewLines is how much of a result is shown when it is meant for the model.
const previewLines = 3

// briefResult shows a call of the model: its outcome and the start of its result.
func briefResult(call *runningCall, r client.Result, width int) []styled.Text {
	width = cmp.Or(width, 120)
	lines := []styled.Text{(outcomeLine(call, r) + " " + styled.Dim.Line(call.args)).Cut(width)}
	text := strings.TrimSpace(resultText(r))
	if text == "" {
		return lines
	}
	for i, line := range strings.SplitN(text, "\n", previewLines+1) {
		if i == previewLines {
			line = "… " + count(strings.Count(line, "\n")+1, "more line")
		}
		if shown := styled.Dim.Line(gist(line)); r.Outcome == client.OK {
			lines = append(lines, "  "+shown.Cut(width-2))
		} else {
			lines = append(lines, styled.Indent(shown.Wrap(width-2), "  ", "  ")...)
		}
	}
	return lines
}

// fullResult shows a call that the user made: its outcome and all of its result.
func fullResult(call *runningCall, r client.Result) []styled.Text {
	lines := []styled.Text{outcomeLine(call, r)}
	if text := strings.TrimSuffix(resultText(r), "\n"); text != "" {
		lines = append(lines, styled.Plain.Block(text))
	}
	return lines
}

func outcomeLine(call *runningCall, r client.Result) styled.Text {
	style, mark := styled.Red, "✗"
	switch r.Outcome {
	case client.OK:
		style, mark = styled.Green, "✓"
	case client.Canceled:
		style, mark = styled.Yellow, "■"
	}
	outcome := r.Outcome.String()
	if r.MayHaveRun && r.Value == nil {
		outcome += ", may have run"
	}
	took := max(time.Since(call.started).Round(time.Millisecond), time.Millisecond)
	if took > time.Second {
		took = took.Round(100 * time.Millisecond)
	}
	return style.Line(mark) + " " + styled.Bold.Line(call.name) + " " + style.Line(outcome) + styled.Dim.Linef(" %v", took)
}

// resultText is [client.Result.Text] with a note for each block that is not text.
func resultText(r client.Result) string {
	if r.Outcome == client.Canceled {
		return ""
	}
	var parts []string
	if text := r.Text(); text != "" {
		parts = append(parts, text)
	}
	if errors.Is(r.Err, auth.ErrLoginRequired) {
		parts = append(parts, "Log in with /login.")
	}
	if r.Value != nil {
		for _, block := range r.Value.Content {
			if block.Type != mcp.ContentText && (block.Resource == nil || block.Resource.Text == "") {
				parts = append(parts, describe(block))
			}
		}
	}
	return strings.Join(parts, "\n")
}

// describe returns a block's text, or says what it is.
func describe(block mcp.Content) string {
	switch {
	case block.Type == mcp.ContentText:
		return block.Text
	case block.Resource != nil && block.Resource.Blob == "":
		return block.Resource.Text
	case block.Resource != nil:
		block.MIMEType, block.URI, block.Data = block.Resource.MIMEType, block.Resource.URI, block.Resource.Blob
	case block.Type == mcp.ContentToolUse || block.Type == mcp.ContentToolResult:
		if data, err := json.Marshal(block); err == nil {
			return string(data)
		}
	}
	note := strings.Join(strings.Fields(cmp.Or(block.MIMEType, string(block.Type))+" "+block.URI), " ")
	if block.Data != "" {
		note += fmt.Sprintf(", %d bytes", len(strings.TrimRight(block.Data, "="))*3/4)
	}
	return "[" + note + "]"
}

func indentJSON(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, raw, "", "  ") != nil {
		return string(raw)
	}
	return out.String()
}

// headline returns the first line of a description, for a table.
func headline(description string) styled.Text {
	line, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	return styled.Dim.Line(gist(line))
}

// table prints rows, or says that there are none.
func (c *chat) table(rows [][]styled.Text, none string) {
	if len(rows) == 0 {
		c.ui.Note(styled.Dim.Line(none))
	}
	c.ui.Print(styled.Columns(rows, c.ui.Width())...)
}
