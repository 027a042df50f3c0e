package schema

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// A verdict is the outcome of the check on raw bytes. Only valid spares the
// full validator; invalid is told from unsure for the sake of oneOf and not.
// They are ordered so that min is "and".
type verdict uint8

const (
	invalid verdict = iota
	unsure
	valid
)

func verdictOf(ok bool) verdict {
	if ok {
		return valid
	}
	return invalid
}

// A checker is the allowance of one check. When it runs out, all is unsure.
type checker struct {
	work, patternSteps, depth int
}

// visitCost is the work of visiting a value, counted in bytes read.
const visitCost = 64

func (r *rule) check(instance []byte) verdict {
	if len(instance) == 0 {
		return unsure
	}
	c := checker{work: 1<<20 + 128*min(len(instance), 1<<23), patternSteps: patternAllowance(len(instance))}
	return c.value(r, instance)
}

func (c *checker) value(r *rule, value []byte) verdict {
	if r == nil {
		return valid
	}
	if c.work -= visitCost; c.work < 0 || c.depth > maxDepth || r.opaque {
		return unsure
	}
	c.depth++
	v := c.typed(r, value)
	if v != invalid && !r.plain {
		v = min(v, c.combined(r, value))
	}
	c.depth--
	return v
}

// typed applies the keywords for the value's own type.
func (c *checker) typed(r *rule, value []byte) verdict {
	var t typeSet
	switch value[0] {
	case 'n':
		return verdictOf(r.types&nullType != 0)
	case 't', 'f':
		return verdictOf(r.types&booleanType != 0)
	case '{':
		t = objectType
	case '[':
		t = arrayType
	case '"':
		t = stringType
	default:
		t = numberType | integerType
	}
	if r.types&t == 0 {
		return invalid
	}
	c.work -= len(value)
	switch t {
	case objectType:
		return c.object(r, value)
	case arrayType:
		return c.array(r, value)
	case stringType:
		return c.text(r, value)
	}
	return r.number(value)
}

// combined applies the keywords that hold for every type.
func (c *checker) combined(r *rule, value []byte) verdict {
	v := valid
	if r.enum != nil {
		c.work -= len(r.enum.others)
		v = r.enum.has(value)
	}
	for _, sub := range r.allOf {
		if v = min(v, c.value(sub, value)); v == invalid {
			return v
		}
	}
	if len(r.anyOf) > 0 {
		best := invalid
		for i := 0; i < len(r.anyOf) && best != valid; i++ {
			best = max(best, c.value(r.anyOf[i], value))
		}
		v = min(v, best)
	}
	if len(r.oneOf) > 0 {
		var count [valid + 1]int
		for _, sub := range r.oneOf {
			count[c.value(sub, value)]++
		}
		if count[unsure] > 0 {
			v = min(v, unsure)
		} else {
			v = min(v, verdictOf(count[valid] == 1))
		}
	}
	if r.not != nil {
		v = min(v, valid-c.value(r.not, value))
	}
	return v
}

func (l *literals) has(value []byte) verdict {
	if value[0] == '"' {
		text := codec.UnquoteBytes(value)
		if !utf8.Valid(text) {
			return unsure
		}
		return verdictOf(l.strings[string(text)])
	}
	for _, other := range l.others {
		if other == string(value) {
			return valid
		}
	}
	if l.incomplete {
		return unsure
	}
	return invalid
}

func (c *checker) object(r *rule, object []byte) verdict {
	if r.properties == nil && r.additional == nil && r.keys == nil {
		return valid
	}
	// A failure is certain only if no other member has the same key, which is
	// known just for those with a bit, and only at the end.
	v := valid
	var seen uint64
	for key, value := range codec.Members(object) {
		p, declared := r.properties[string(key)]
		if seen&p.bit != 0 || !utf8.Valid(key) || c.work < 0 {
			return unsure
		}
		seen |= p.bit
		if v == invalid {
			continue
		}
		if !declared {
			p.rule = r.additional
		}
		member := c.value(p.rule, value)
		if member == invalid && p.bit == 0 && p.rule.types != 0 {
			member = unsure
		}
		v = min(v, member, c.key(r.keys, key))
	}
	return min(v, verdictOf(seen&r.required == r.required))
}

func (c *checker) key(r *rule, key []byte) verdict {
	switch {
	case r == nil:
		return valid
	case r.opaque || !r.plain:
		return unsure
	case r.types&stringType == 0:
		return invalid
	}
	return c.unquoted(r, key)
}

func (c *checker) array(r *rule, array []byte) verdict {
	if r.item == nil && r.prefix == nil && !r.uniqueItems && r.items == (span{0, unbounded}) {
		return valid
	}
	v, n := valid, 0
	for element := range codec.Elements(array) {
		sub := r.item
		if n < len(r.prefix) {
			sub = r.prefix[n]
		}
		if v = min(v, c.value(sub, element)); v == invalid {
			return v
		}
		n++
	}
	if r.uniqueItems && n > 1 {
		c.work -= n * visitCost
		v = min(v, distinct(array))
	}
	return min(v, verdictOf(r.items.holds(n)))
}

// distinct decides uniqueItems for a short array of values that have only one spelling.
func distinct(array []byte) verdict {
	var earlier [32][]byte
	n := 0
	for element := range codec.Elements(array) {
		plainText := element[0] == '"' && bytes.IndexByte(element, '\\') < 0 && utf8.Valid(element)
		if _, integer := smallInteger(element); n == len(earlier) || !plainText && !integer || string(element) == "-0" {
			return unsure
		}
		for _, other := range earlier[:n] {
			if bytes.Equal(other, element) {
				return invalid
			}
		}
		earlier[n] = element
		n++
	}
	return valid
}

func (c *checker) text(r *rule, value []byte) verdict {
	if r.pattern == nil {
		// A character takes from one to twelve bytes, which often settles it.
		if n := len(value) - 2; r.length.holds(n) && r.length.holds((n+11)/12) {
			return valid
		}
	}
	return c.unquoted(r, codec.UnquoteBytes(value))
}

func (c *checker) unquoted(r *rule, text []byte) verdict {
	if !utf8.Valid(text) {
		return unsure
	}
	if !r.length.holds(utf8.RuneCount(text)) {
		return invalid
	}
	if r.pattern == nil {
		return valid
	}
	if len(text) > c.patternSteps/r.pattern.size {
		return unsure
	}
	c.patternSteps -= len(text) * r.pattern.size
	for _, clause := range r.pattern.clauses {
		if clause.re.Match(text) != clause.want {
			return invalid
		}
	}
	return valid
}

func (r *rule) number(value []byte) verdict {
	unlimited := r.minimum == nil && r.maximum == nil && r.multipleOf == 0
	if unlimited && r.types&numberType != 0 {
		return valid
	}
	if n, ok := smallInteger(value); ok {
		return min(verdictOf(r.multipleOf == 0 || n%r.multipleOf == 0), r.minimum.admits(float64(n), 1, true), r.maximum.admits(float64(n), -1, true))
	}
	const longest = 32 // a longer string would be made on the heap
	if len(value) > longest || r.multipleOf != 0 {
		return unsure
	}
	f, err := strconv.ParseFloat(string(value), 64)
	if err != nil || r.types&numberType == 0 && bytes.ContainsAny(value, ".eE") {
		return unsure
	}
	return min(r.minimum.admits(f, 1, false), r.maximum.admits(f, -1, false))
}

// admits compares f with a lower bound if side is 1, or an upper one if it is
// -1. Rounding keeps the order of numbers, so only a tie can be in doubt.
func (b *bound) admits(f, side float64, exact bool) verdict {
	switch {
	case b == nil:
		return valid
	case f != b.value:
		return verdictOf(f*side > b.value*side)
	case exact && b.whole:
		return verdictOf(!b.exclusive)
	}
	return unsure
}

// smallInteger reads a value that is written as an integer which a float holds exactly.
func smallInteger(value []byte) (n int64, ok bool) {
	digits := bytes.TrimPrefix(value, []byte("-"))
	if len(digits) > 15 {
		return 0, false
	}
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false
		}
		n = n*10 + int64(d-'0')
	}
	if len(digits) < len(value) {
		n = -n
	}
	return n, true
}
