package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"**a** `<b>`":                    "<strong>a</strong> <code>&lt;b&gt;</code>",
		"<script>go()</script>":          "&lt;script&gt;go()&lt;/script&gt;",
		"a <img src=x> b":                "a &lt;img src=x&gt; b",
		"![a *cat*](https://a.example/)": `<a href="https://a.example/" target="_blank" rel="noopener noreferrer">Image: a <em>cat</em></a>`,
		"[a](javascript:go())":           `<a href="" `,
		"<javascript:go()>":              `<a href="" `,
		"|a|\n|-:|\n|1|":                 `<td align="right">1</td>`,
		strings.Repeat("- ", 17) + "a":   "<li>- a</li>",
	} {
		if got, err := renderMarkdown(nil, "", []string{source}); err != nil || !strings.Contains(got[0], want) {
			t.Errorf("%q: got %q, %v", source, got, err)
		}
	}
	for size, ok := range map[int]bool{maxMarkdown: true, 10 * maxMarkdown: false} {
		if _, err := renderMarkdown(nil, "", []string{strings.Repeat("a", size)}); (err == nil) != ok {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestCostlyMarkdownIsLeftAsText(t *testing.T) {
	table := func(columns int, row string) string {
		return strings.Repeat("|a", columns) + "\n" + strings.Repeat("|-", columns) + "\n" + strings.Repeat(row+"\n", 500)
	}
	for source, rendered := range map[string]bool{
		strings.Repeat("[a](", maxMarks):      true,
		strings.Repeat("[a](", 20*maxMarks):   false,
		strings.Repeat("*a*\n\n", 5*maxMarks): true,
		table(20, strings.Repeat("|1", 20)):   true,
		table(5000, "1"):                      false,
	} {
		if got, err := renderMarkdown(nil, "", []string{source}); err != nil || (got[0] != "") != rendered {
			t.Errorf("%.20q of %d bytes: got %.20q, %v", source, len(source), got, err)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("[![a](b)](c) <i>d</i>\n\n<div>\n\n![e][f]\n\n[f]: g")
	tag := regexp.MustCompile(`</?(\w+)`)
	known := regexp.MustCompile(`^(p|a|em|strong|del|code|pre|br|hr|h\d|ul|ol|li|input|blockquote|t(able|head|body|r|h|d))$`)
	f.Fuzz(func(t *testing.T, source string) {
		got, _ := renderMarkdown(nil, "", []string{source})
		for _, m := range tag.FindAllStringSubmatch(strings.Join(got, ""), -1) {
			if !known.MatchString(m[1]) {
				t.Errorf("%q gave %q", source, got)
			}
		}
	})
}
