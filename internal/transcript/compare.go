package transcript

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Masks say what may vary from run to run.
type Masks struct {
	// Paths are member names and indexes joined by dots, such as
	// "content.0.text". One masks every value whose path ends with it, and in it
	// * stands for any one name or index.
	Paths []string
	// Texts mask the parts of any string that they match.
	Texts []*regexp.Regexp
}

// Difference is one way in which a run departed from the transcript.
type Difference struct {
	Line    int    `json:"line,omitzero"`    // in the transcript
	Request string `json:"request,omitzero"` // its method, and its tool, prompt or URI
	Path    string `json:"path,omitzero"`    // empty if it is about a whole message
	Want    string `json:"want"`
	Got     string `json:"got"`
}

func (d Difference) String() string {
	text := fmt.Sprintf("want %s, got %s", d.Want, d.Got)
	for _, place := range []string{d.Path, d.Request} {
		if place != "" {
			text = place + ": " + text
		}
	}
	if d.Line > 0 {
		text = fmt.Sprintf("line %d: %s", d.Line, text)
	}
	return text
}

// The paths at which the protocol itself has values that vary.
var (
	// A minted value is the server's to choose, and the client sends it back.
	mintedPaths = regexp.MustCompile(`^\.(result\.(requestState|nextCursor)|result(\.task|\.tasks\.\d+)?\.taskId|` +
		`(params|error\.data\.elicitations\.\d+)\.elicitationId|(params|result)\._meta\.` + regexp.QuoteMeta(mcp.MetaRelatedTask) + `\.taskId)$`)
	varyingPaths = regexp.MustCompile(`^\.(id|result(\.task|\.tasks\.\d+)?\.(createdAt|lastUpdatedAt)|params\._meta\.progressToken|` +
		`result(\.result)?\.(serverInfo|_meta\.` + regexp.QuoteMeta(mcp.MetaServerInfo) + `)\.version)$`)
)

const (
	// minHandle is the length from which a value is unlikely to recur by chance.
	minHandle = 8
	// maxDifferences bounds what is reported of one message.
	maxDifferences = 20
	// maxEmbedding bounds JSON within strings within JSON.
	maxEmbedding = 4
)

// A comparer compares recorded messages with live ones, and learns on the way
// what has taken the place of recorded values.
type comparer struct {
	paths   []*regexp.Regexp
	texts   []*regexp.Regexp
	minted  map[string]string // from the protocol's own fields
	handles map[string]string // long values, from those and from masked fields
}

func newComparer(masks Masks) *comparer {
	c := &comparer{texts: masks.Texts, minted: map[string]string{}, handles: map[string]string{}}
	for _, path := range masks.Paths {
		pattern := regexp.QuoteMeta("." + strings.TrimPrefix(strings.ToValidUTF8(path, "\ufffd"), "."))
		c.paths = append(c.paths, regexp.MustCompile(strings.ReplaceAll(pattern, `\*`, `[^.]*`)+"$"))
	}
	return c
}

// A comparison is one walk over two values.
type comparison struct {
	*comparer
	learning  bool
	embedding int
	found     []Difference
}

func (c *comparer) diff(path string, want, got []byte) []Difference {
	walk := comparison{comparer: c}
	walk.value(path, want, got)
	return walk.found
}

// learn notes the values in got that stand for those in want.
func (c *comparer) learn(want, got []byte) {
	(&comparison{comparer: c, learning: true}).value("", want, got)
}

// value compares valid JSON, in which nil is a value that is absent.
func (c *comparison) value(path string, want, got []byte) {
	texts := codec.IsString(want) && codec.IsString(got)
	switch {
	case bytes.Equal(want, got) || len(c.found) == maxDifferences || varyingPaths.MatchString(path):
	case texts && mintedPaths.MatchString(path):
		c.note(want, got, true)
	case slices.ContainsFunc(c.paths, func(mask *regexp.Regexp) bool { return mask.MatchString(path) }):
		if texts {
			c.note(want, got, false)
		}
	case got != nil && codec.Unquote(want) == redacted:
	case codec.IsObject(want) && codec.IsObject(got):
		c.objects(path, want, got)
	case codec.IsArray(want) && codec.IsArray(got):
		wants, gots := slices.Collect(codec.Elements(want)), slices.Collect(codec.Elements(got))
		n := max(len(wants), len(gots))
		wants, gots = append(wants, make([][]byte, n-len(wants))...), append(gots, make([][]byte, n-len(gots))...)
		for i := range n {
			c.value(path+"."+strconv.Itoa(i), wants[i], gots[i])
		}
	case texts:
		c.strings(path, codec.Unquote(want), codec.Unquote(got))
	case !sameNumber(want, got):
		c.differ(path, string(want), string(got))
	}
}

func (c *comparison) objects(path string, want, got []byte) {
	var names []string
	members := map[string][2][]byte{}
	for side, object := range [][]byte{want, got} {
		for name, value := range codec.Members(object) {
			pair, seen := members[string(name)]
			if !seen {
				names = append(names, string(name))
			}
			pair[side] = value
			members[string(name)] = pair
		}
	}
	for _, name := range names {
		c.value(path+"."+name, members[name][0], members[name][1])
	}
}

func (c *comparison) strings(path, want, got string) {
	if a, b := embedded(want), embedded(got); a != nil && b != nil && c.embedding < maxEmbedding {
		c.embedding++
		c.value(path, a, b)
		c.embedding--
		return
	}
	if want == got || c.learning {
		return
	}
	for recorded, live := range c.handles {
		want = strings.ReplaceAll(want, recorded, live)
	}
	for _, mask := range c.texts {
		want, got = mask.ReplaceAllLiteralString(want, ""), mask.ReplaceAllLiteralString(got, "")
	}
	if !fits(want, got) {
		c.differ(path, string(codec.AppendString(nil, want)), string(codec.AppendString(nil, got)))
	}
}

// fits reports whether got is want, with any text where that was redacted.
func fits(want, got string) bool {
	parts := strings.Split(want, redacted)
	if len(parts) == 1 {
		return want == got
	}
	got, ok := strings.CutPrefix(got, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, got, ok = strings.Cut(got, parts[i])
	}
	return ok && strings.HasSuffix(got, parts[len(parts)-1])
}

// sameNumber knows 1.0 for 1, but never rounds two integers into one.
func sameNumber(want, got []byte) bool {
	a, errA := strconv.ParseFloat(string(want), 64)
	b, errB := strconv.ParseFloat(string(got), 64)
	return errA == nil && errB == nil && a == b && (bytes.ContainsAny(want, ".eE") || bytes.ContainsAny(got, ".eE"))
}

func (c *comparison) note(want, got []byte, minted bool) {
	recorded, live := codec.Unquote(want), codec.Unquote(got)
	if c.learning && minted {
		c.minted[recorded] = live
	}
	if c.learning && len(recorded) >= minHandle && recorded != redacted {
		c.handles[recorded] = live
	}
}

func (c *comparison) differ(path, want, got string) {
	if c.learning {
		return
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	c.found = append(c.found, Difference{Path: strings.TrimPrefix(path, "."), Want: excerpt(want, same), Got: excerpt(got, same)})
}

// excerpt shows a value, or of a long one the part around an offset.
func excerpt(value string, at int) string {
	const before, width = 40, 200
	if value == "" {
		return "nothing"
	}
	if len(value) > width && at > before {
		value = "…" + value[at-before:]
	}
	if len(value) > width {
		value = value[:width] + "…"
	}
	return strings.ToValidUTF8(value, "")
}

// update returns a recorded message of the client's with the values that this run
// of the server has minted.
func (c *comparer) update(m *message) []byte {
	if m.kind == noise || len(c.minted)+len(c.handles) == 0 {
		return m.data
	}
	changed := false
	var walk func(path string, value []byte) []byte
	walk = func(path string, value []byte) []byte {
		if !codec.IsString(value) {
			return mapMembers(value, func(name string, member []byte) []byte { return walk(path+"."+name, member) })
		}
		known := c.handles
		if path == ".params.cursor" || path == ".params.requestState" || path == ".params.taskId" {
			known = c.minted
		}
		if live, ok := known[codec.Unquote(value)]; ok {
			changed = true
			return codec.AppendString(nil, live)
		}
		return value
	}
	if updated := walk("", m.data); changed {
		return updated
	}
	return m.data
}
