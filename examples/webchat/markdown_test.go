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
