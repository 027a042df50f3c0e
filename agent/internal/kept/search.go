package kept

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/patchbay/patchbay/internal/clip"
)

// search shows the records from offset on that hold the query. If none does, it
// shows those that hold each of its words.
func (r Results) search(text string, offset int, query string) (string, error) {
	const mostWords = 8
	words := strings.Fields(query)
	if len(words) == 0 {
		return "", errors.New(`"query" must be the text to find`)
	}
	room := r.page() / 2
	records := newRecords(text, min(room/2, 1500))
	found := records.show(offset, room, pattern(query))
	if found == "" && len(words) > 1 {
		slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) }) // the longest is likely the rarest
		var each []*regexp.Regexp
		for _, word := range words[:min(len(words), mostWords)] {
			each = append(each, pattern(word))
		}
		found = records.show(offset, room, each...)
	}
	if found == "" {
		return "Nothing matches. Try fewer or other words.", nil
	}
	return found, nil
}

// pattern matches text in any case, and however JSON spaces and escapes it.
func pattern(text string) *regexp.Regexp {
	var b strings.Builder
	b.WriteString("(?i)")
	for _, c := range strings.Join(strings.Fields(text), " ") {
		switch literal := regexp.QuoteMeta(string(c)); {
		case c == ' ':
			b.WriteString(`\s*`)
		case c == ':', c == ',':
			b.WriteString(literal + `\s*`)
		case c == '"', c == '/', c == '\\':
			b.WriteString(`\\?` + literal)
		case c > unicode.MaxASCII || strings.ContainsRune("<>&'+", c):
			b.WriteString("(?:" + literal)
			for _, variant := range []rune{unicode.ToLower(c), unicode.ToUpper(c)} {
				b.WriteByte('|')
				for _, unit := range utf16.AppendRune(nil, variant) {
					fmt.Fprintf(&b, `\\u%04x`, unit)
				}
			}
			b.WriteByte(')')
		default:
			b.WriteString(literal)
		}
	}
	return regexp.MustCompile(b.String())
}

type span struct{ start, end int }

// records finds what to show around a match: its line, if that is short, and the
// JSON object that it lies in, which may be a small part of a line or many lines.
type records struct {
	text    string
	most    int    // bytes of one record
	objects []span // the largest that have at most that many, in order
}

func newRecords(text string, most int) *records {
	r := &records{text: text, most: most}
	var open []int
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\n':
			quoted = c == '"' && !quoted // a stray quote in a log spoils one line
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{':
			if len(open) > 0 && i-open[0] > most {
				open = open[1:]
			}
			open = append(open, i)
		case c == '}' && len(open) > 0:
			object := span{open[len(open)-1], i + 1}
			if open = open[:len(open)-1]; object.end-object.start <= most {
				for len(r.objects) > 0 && r.objects[len(r.objects)-1].start > object.start {
					r.objects = r.objects[:len(r.objects)-1]
				}
				r.objects = append(r.objects, object)
			}
		}
	}
	return r
}

func (r *records) around(match span) span {
	i, _ := slices.BinarySearchFunc(r.objects, match.start, func(object span, at int) int { return object.end - 1 - at })
	inObject := i < len(r.objects) && r.objects[i].start <= match.start
	if inObject {
		match = span{r.objects[i].start, max(match.end, r.objects[i].end)}
	}
	near := span{max(match.start-r.most/2, 0), min(match.end+r.most/2, len(r.text))}
	before := strings.LastIndexByte(r.text[near.start:match.start], '\n')
	after := strings.IndexByte(r.text[match.end:near.end], '\n')
	if inObject && (before < 0 && near.start > 0 || after < 0 && near.end < len(r.text)) {
		return match // one of many on a long line
	}
	if near.start += before + 1; after >= 0 {
		near.end = match.end + after
	}
	return span{len(clip.Prefix(r.text, near.start)), len(clip.Prefix(r.text, near.end))}
}

// show lists the records that all the patterns match, in about room bytes.
func (r *records) show(offset, room int, patterns ...*regexp.Regexp) string {
	var b strings.Builder
	for offset < len(r.text) {
		at := patterns[0].FindStringIndex(r.text[offset:])
		if at == nil {
			break
		}
		match := span{offset + at[0], offset + at[1]}
		record := r.around(match)
		text := r.text[record.start:record.end]
		if offset = max(record.end, match.end); slices.ContainsFunc(patterns[1:], func(p *regexp.Regexp) bool { return !p.MatchString(text) }) {
			continue
		}
		if b.Len() > 0 && b.Len()+len(text) > room {
			fmt.Fprintf(&b, "[There are more matches: narrow the query, or search again from offset %d.]", match.start)
			break
		}
		fmt.Fprintf(&b, "[offset %d] %s\n", record.start, clip.Prefix(text, room))
	}
	return strings.TrimSuffix(b.String(), "\n")
}
