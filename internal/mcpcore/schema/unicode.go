package schema

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// JSON Schema gives \w, \d and \b the meaning that they have in ECMAScript, which
// is ASCII. To a server in Python, Rust or .NET they cover all of Unicode, and a
// schema does not say which it was written for. So there are two readings, and a
// value is refused only if both refuse it.

// Those languages differ a little on what a word is made of. This is the union.
const (
	wordClasses    = `\p{L}\p{M}\p{N}\p{Pc}\u200c\u200d`
	nonWordClasses = `\p{Z}\p{C}\p{S}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}`
	word           = `[` + wordClasses + `]`
)

// inUnicode respells an ECMAScript expression to mean the second reading.
func inUnicode(expr string) string {
	var out strings.Builder
	inClass := false
	for i := 0; i < len(expr); i++ {
		if c := expr[i]; c != '\\' || i+1 == len(expr) {
			inClass = c == '[' || inClass && c != ']'
			out.WriteByte(c)
			continue
		}
		i++
		set := map[byte]string{'w': wordClasses, 'W': nonWordClasses, 'd': `\p{Nd}`, 'D': `\P{Nd}`}[expr[i]]
		switch {
		case set != "" && !inClass:
			out.WriteString("[" + set + "]")
		case set != "":
			if out.WriteString(set); strings.HasPrefix(expr[i+1:], "-") {
				out.WriteString(`\-`) // a set cannot begin a range
				i++
			}
		case expr[i] == 'b' && !inClass:
			out.WriteString(`(?:(?<=` + word + `)(?!` + word + `)|(?<!` + word + `)(?=` + word + `))`)
		case expr[i] == 'B' && !inClass:
			out.WriteString(`(?:(?<=` + word + `)(?=` + word + `)|(?<!` + word + `)(?!` + word + `))`)
		default:
			out.WriteString(expr[i-1 : i+1])
		}
	}
	return out.String()
}

// unicodeReading compiles src's second reading. It returns nil if that is the
// same as the first, or cannot be compiled.
func (src *source) unicodeReading() *Schema {
	for expr := range src.patterns {
		if inUnicode(expr) != expr {
			s, _ := newSchema(&source{doc: src.doc, dynamicAnchors: src.dynamicAnchors, patterns: map[string]*pattern{}, unicode: true})
			return s
		}
	}
	return nil
}

// mayLeaveASCII reports whether the two readings could differ on a JSON text.
func mayLeaveASCII(instance []byte) bool {
	return bytes.Contains(instance, []byte(`\u`)) || bytes.ContainsFunc(instance, func(r rune) bool { return r >= utf8.RuneSelf })
}
