package config

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"
)

// A value is a value in a config file, and knows where it stands. A method
// that reads it as the wrong type records the mistake and returns zero, so that
// one pass finds every mistake. The zero value is an absent one.
type value struct {
	file  *reader
	json  *hujson.Value
	key   string // under which it stands
	path  string // from the root, for errors
	start int    // the offset of its key, or else of itself
	// serverErr, within a server's entry, takes what fails that server alone.
	serverErr *error
}

func (v value) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if v.path != "" {
		err = fmt.Errorf("%s: %w", v.path, err)
	}
	return v.file.text.errorAt(v.start, err)
}

// fail records a mistake in the file.
func (v value) fail(format string, args ...any) {
	if len(v.file.mistakes) < maxMistakes {
		v.file.mistakes = append(v.file.mistakes, v.errorf(format, args...))
	}
}

// failServer records why the server that v belongs to cannot run here.
func (v value) failServer(format string, args ...any) {
	if v.serverErr == nil {
		v.fail(format, args...)
	} else if *v.serverErr == nil {
		*v.serverErr = v.errorf(format, args...)
	}
}

func (v value) kind() hujson.Kind {
	if v.json == nil {
		return 'n'
	}
	return v.json.Value.Kind()
}

func (v value) expected(what string) {
	found := map[hujson.Kind]string{'{': "an object", '[': "a list", '"': "text", '0': "a number", 't': "true", 'f': "false", 'n': "null"}
	v.fail("expected %s, found %s", what, found[v.kind()])
}

func (v value) members() []value {
	object, ok := v.json.Value.(*hujson.Object)
	if !ok {
		v.expected("an object")
		return nil
	}
	v.file.visits += len(object.Members)
	members := make([]value, len(object.Members))
	for i := range members {
		members[i] = v.memberAt(i)
	}
	return members
}

func (v value) memberAt(i int) value {
	m := &v.json.Value.(*hujson.Object).Members[i]
	name, _ := m.Name.Value.(hujson.Literal)
	key := name.String()
	path := strings.TrimPrefix(fmt.Sprintf("%.200s.%.80s", v.path, key), ".")
	return value{file: v.file, json: &m.Value, key: key, path: path, start: m.Name.StartOffset, serverErr: v.serverErr}
}

// member looks ahead at one member, if v is an object and has it.
func (v value) member(key string) value {
	if v.kind() == '{' {
		for i, m := range v.json.Value.(*hujson.Object).Members {
			if name, _ := m.Name.Value.(hujson.Literal); name.String() == key {
				return v.memberAt(i)
			}
		}
	}
	return value{}
}

// anyMembers, anyElements and word look at what other programs write, where
// another type than the expected one is no mistake.

func (v value) anyMembers() []value {
	if v.kind() != '{' {
		return nil
	}
	return v.members()
}

// anyElements takes a lone text for a list of one.
func (v value) anyElements() []value {
	switch v.kind() {
	case '[':
		return v.elements()
	case '"':
		return []value{v}
	}
	return nil
}

func (v value) word() string {
	if kind := v.kind(); kind == 'n' || kind == '{' || kind == '[' {
		return ""
	}
	return v.literal()
}

func (v value) elements() []value {
	array, ok := v.json.Value.(*hujson.Array)
	if !ok {
		v.expected("a list")
		return nil
	}
	v.file.visits += len(array.Elements)
	elements := make([]value, len(array.Elements))
	for i := range elements {
		e := &array.Elements[i]
		elements[i] = value{file: v.file, json: e, path: fmt.Sprintf("%s[%d]", v.path, i), start: e.StartOffset, serverErr: v.serverErr}
	}
	return elements
}

// literal returns text as it stands. A number or a boolean counts as its spelling.
func (v value) literal() string {
	text, ok := v.json.Value.(hujson.Literal)
	if !ok || v.kind() == 'n' {
		v.expected("text")
		return ""
	}
	return text.String()
}

// text returns text with its variables replaced.
func (v value) text() string { return v.expand(v.literal()) }

// name is like text, but takes only a string.
func (v value) name() string {
	if v.kind() != '"' {
		v.expected("text")
		return ""
	}
	return v.text()
}

func (v value) literals() []string { return listOf(v, value.literal) }
func (v value) texts() []string    { return listOf(v, value.text) }

// listOf never returns nil, since an empty list can mean more than none.
func listOf[T any](v value, read func(value) T) []T {
	list := []T{}
	for _, e := range v.elements() {
		list = append(list, read(e))
	}
	return list
}

func (v value) header() http.Header {
	header, texts := http.Header{}, v.textMap()
	for _, name := range slices.Sorted(maps.Keys(texts)) { // of two spellings, always the same wins
		header.Set(name, texts[name])
	}
	return header
}

func (v value) textMap() map[string]string {
	texts := map[string]string{}
	for _, m := range v.members() {
		if m.kind() != 'n' && !strings.HasPrefix(m.key, "//") {
			texts[m.key] = m.text()
		}
	}
	return texts
}

// scalar returns what a boolean or a number is spelled as, quoted or not.
func (v value) scalar() string {
	if v.kind() == '{' || v.kind() == '[' {
		return ""
	}
	return strings.TrimSpace(v.text())
}

// malformed records that v is not what, unless an unset variable is to blame.
func (v value) malformed(what string) {
	if v.serverErr == nil || *v.serverErr == nil {
		v.fail("expected %s", what)
	}
}

func (v value) boolean() bool {
	b, err := strconv.ParseBool(v.scalar())
	if err != nil {
		v.malformed("true or false")
	}
	return b
}

func (v value) number() float64 {
	f, err := strconv.ParseFloat(v.scalar(), 64)
	if err != nil || !(f >= 0 && f <= math.MaxInt32) {
		v.malformed(fmt.Sprintf("a number from 0 to %d", math.MaxInt32))
		return 0
	}
	return f
}

func (v value) count() int {
	f := v.number()
	if f != math.Trunc(f) {
		v.malformed("a whole number")
	}
	return int(f)
}

func (v value) size() int {
	text := v.scalar()
	digits := strings.TrimRight(text, "kKMGiB ")
	unit := map[string]float64{"": 1, "B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}[strings.TrimSpace(text[len(digits):])]
	f, err := strconv.ParseFloat(digits, 64)
	if f *= unit; err != nil || unit == 0 || !(f >= 0 && f <= math.MaxInt32) {
		v.malformed(`a size under 2 GiB, such as 4096 or "16MiB"`)
		return 0
	}
	return int(f)
}

// duration wants a unit, since other hosts disagree on what a bare number means.
func (v value) duration() time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(v.scalar(), " ", ""))
	if err != nil || d < 0 {
		v.malformed(`a time with its unit, such as "500ms", "30s" or "5m"`)
		return 0
	}
	return d
}
