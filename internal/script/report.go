package script

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/mcp"
)

const (
	causeBytes   = 4 << 10 // of what a script threw
	excerptBytes = 2 << 10 // of output that is over its limit
	listedCalls  = 60
)

// report is what the model reads of a script that has ended, with err if it failed.
func (r *run) report(err error) client.Result {
	result := client.Result{Outcome: client.OK, MayHaveRun: true}
	var sections []string
	if err == nil {
		sections = []string{cmp.Or(r.output(), "The script returned and logged nothing."), r.unawaited()}
	} else {
		result.Outcome, result.Err = client.ToolError, err
		sections = []string{r.cause(err), r.history(), titled("Its output so far:", r.output())}
	}
	text := strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n\n")
	result.Value = &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(text)}, IsError: err != nil}
	return result
}

func (r *run) output() string {
	text := strings.TrimSuffix(string(r.logs)+r.returned, "\n")
	if r.checkOutput() != nil {
		return cut(text, min(excerptBytes, r.limits.OutputBytes))
	}
	return text
}

func (r *run) cause(err error) string {
	if r.line < 1 {
		return "The script failed: " + err.Error()
	}
	n, source := 0, ""
	for source = range strings.Lines(r.script.Code) { // an unclosed bracket is found after the last line
		if n++; n == r.line {
			break
		}
	}
	return fmt.Sprintf("The script failed at line %d: %v\n%d | %s", n, err, n, cut(strings.TrimSpace(source), 200))
}

// history lists the calls that were begun, in this run or an earlier one.
func (r *run) history() string {
	begun := map[int]string{}
	for _, c := range r.calls.all {
		if c.fate != "" {
			begun[c.N] = c.String()
		}
	}
	for _, s := range r.journal.earlier {
		if s.Call > 0 {
			begun[s.Call] = s.Summary
		}
	}
	var lines []string
	for _, n := range slices.Sorted(maps.Keys(begun)) {
		lines = append(lines, begun[n])
	}
	if len(lines) == 0 && len(r.script.Journal) == 0 {
		return "No tool was called."
	}
	return titled("Calls so far. What has run is not undone, so do not repeat it:", list(lines))
}

// unawaited lists the calls whose results the script did not wait for.
func (r *run) unawaited() string {
	var lines []string
	for _, c := range r.calls.all {
		if !c.delivered {
			c.fate = cmp.Or(c.fate, notRun)
			lines = append(lines, c.String())
		}
	}
	return titled("The script ended without awaiting these calls:", list(lines))
}

// list gives the descriptions of calls. In the middle of a long list, it only
// counts how they ended.
func list(lines []string) string {
	if len(lines) > listedCalls {
		from, to := listedCalls/2, len(lines)-listedCalls/2
		counts := map[string]int{}
		for _, line := range lines[from:to] {
			counts[line[strings.LastIndexByte(line, ':')+1:]]++
		}
		var middle []string
		for _, fate := range slices.Sorted(maps.Keys(counts)) {
			middle = append(middle, fmt.Sprintf("… %d more:%s", counts[fate], fate))
		}
		lines = slices.Concat(lines[:from], middle, lines[to:])
	}
	return strings.Join(lines, "\n")
}

func titled(title, text string) string {
	if text == "" {
		return ""
	}
	return title + "\n" + text
}

// cut returns at most about n bytes of s, and marks where it has left some out.
func cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return clip.Prefix(s, n) + "…"
}
