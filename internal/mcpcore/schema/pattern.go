package schema

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/dlclark/regexp2"
)

var errPatternSize = errors.New("pattern too large")

// A pattern is an ECMAScript regular expression.
//
// Where Go's engine can express it, that is used: it runs in linear time, and
// regexp2's timeout needs a clock goroutine that lingers for a second or two.
type pattern struct {
	source      string
	size        int      // a bound on the work for each byte of text; at least 1
	clauses     []clause // all must hold
	backtracker *regexp2.Regexp
}

type clause struct {
	re   *regexp.Regexp
	want bool
}

func (p *pattern) String() string { return p.source }

// MatchString takes a timeout for a mismatch; validators use meteredPattern,
// which reports it.
func (p *pattern) MatchString(s string) bool {
	if p.backtracker != nil {
		ok, _ := p.backtracker.MatchString(s)
		return ok
	}
	for _, c := range p.clauses {
		if c.re.MatchString(s) != c.want {
			return false
		}
	}
	return true
}

func compilePattern(source string, room int) (*pattern, error) {
	if len(source) > room {
		return nil, errPatternSize
	}
	p, err := compileLinear(source, room)
	if err == nil || errors.Is(err, errPatternSize) {
		return p, err
	}
	re, err := regexp2.Compile(translate(source, backtrackingSyntax), regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = backtrackTime
	// The clock bounds its time. The size bounds the text, and so its stacks.
	return &pattern{source: source, size: max(len(source), 128), backtracker: re}, nil
}

func compileLinear(source string, room int) (*pattern, error) {
	p := &pattern{source: source}
	for _, part := range splitLookaheads(translate(source, linearSyntax)) {
		tree, err := syntax.Parse(part.expr, syntax.Perl)
		if err != nil {
			return nil, err
		}
		if p.size += programSize(tree); p.size > room {
			return nil, errPatternSize
		}
		re, err := regexp.Compile(part.expr)
		if err != nil {
			return nil, err
		}
		p.clauses = append(p.clauses, clause{re, part.want})
	}
	return p, nil
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

type condition struct {
	expr string
	want bool
}

// splitLookaheads turns ^(?=a)(?!b)c into three anchored expressions, of which
// the second must fail. Nearly all lookaheads in real schemas have this form:
// e-mail addresses, host names, passwords.
func splitLookaheads(expr string) []condition {
	whole := []condition{{expr, true}}
	rest, anchored := strings.CutPrefix(expr, "^")
	if !anchored || indexOutsideGroups(rest, '|') >= 0 {
		return whole
	}
	var parts []condition
	for strings.HasPrefix(rest, "(?=") || strings.HasPrefix(rest, "(?!") {
		body := rest[3:]
		end := indexOutsideGroups(body, ')')
		if end < 0 || strings.IndexAny(body[end+1:], "*+?{") == 0 {
			return whole
		}
		parts = append(parts, condition{"^(?:" + body[:end] + ")", rest[2] == '='})
		rest = body[end+1:]
	}
	return append(parts, condition{"^" + rest, true})
}

// indexOutsideGroups finds the first c that is not escaped, in a class or in a group.
func indexOutsideGroups(expr string, c byte) int {
	depth, inClass := 0, false
	for i := 0; i < len(expr); i++ {
		switch b := expr[i]; {
		case b == '\\':
			i++
		case inClass:
			inClass = b != ']'
		case b == c && depth == 0:
			return i
		case b == '[':
			inClass = true
		case b == '(':
			depth++
		case b == ')':
			depth--
		}
	}
	return -1
}
