package reply

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/mcp"
)

// The shortest Base64 that is taken for a copy of a media block, and the shortest
// that is taken for media by its first bytes alone.
const (
	shortestCopy  = 12
	shortestMedia = 48
)

// mediaType leaves out the types whose signature is short enough to turn up in a
// token or a hash.
var mediaType = regexp.MustCompile(`^(image/(png|jpeg|gif|webp)|audio/|video/|application/(pdf|ogg))`)

var unescaper = strings.NewReplacer(`\/`, "/", `\u002B`, "+", `\u002b`, "+", `\u003d`, "", `\u003D`, "", `\r`, "", `\n`, "", "\r", "", "\n", "")

// bare returns Base64 without its padding, line breaks and JSON escapes.
func bare(encoded string) string {
	if strings.ContainsAny(encoded, "\\\r\n") {
		encoded = unescaper.Replace(encoded)
	}
	return strings.TrimRight(encoded, "=")
}

func (w *writer) seen(encoded string) {
	if w.encoded == nil {
		w.encoded = map[string]bool{}
	}
	w.encoded[bare(encoded)] = true
}

// withoutBase64 puts a note in place of media within text, where structured
// content, its copy as text or a data: URL may hold it. What is found
// there is not attached: it may be a fragment, for which a provider would refuse
// every later request.
func (w *writer) withoutBase64(text string) string {
	var b strings.Builder
	copied := 0
	for start := 0; start < len(text); start++ {
		end := base64End(text, start)
		if end-start >= shortestCopy {
			if stand, ok := w.standIn(text[start:end]); ok {
				b.WriteString(text[copied:start])
				b.WriteString(stand)
				copied = end
			}
		}
		if start = end; strings.HasPrefix(text[end:], `\`) {
			start++ // the n of \n is not Base64
		}
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// base64End returns where the Base64 that begins at start ends, with its padding,
// the breaks after MIME's and PEM's full lines, and the escapes that encoders of JSON
// write into it.
func base64End(text string, start int) int {
	i, line := start, start
	for i < len(text) {
		switch c := text[i]; {
		case isBase64(c):
			i++
		case c == '=' && i > start && (i+1 == len(text) || !isBase64(text[i+1])): // not as in "png=…"
			i++
		case c == '\\' && strings.HasPrefix(text[i:], `\/`):
			i += 2
		case c == '\\' && len(text) >= i+6 && (strings.EqualFold(text[i:i+6], `\u002b`) || strings.EqualFold(text[i:i+6], `\u003d`)):
			i += 6
		default:
			if i-line < 64 {
				return i
			}
			width, n := lineBreak(text[i:]), len(bare(text[line:i]))
			if width == 0 || n != 64 && n != 76 {
				return i
			}
			i += width
			line = i
		}
	}
	return i
}

// lineBreak returns the length of the break that text starts with, if Base64 follows it.
func lineBreak(text string) int {
	for _, mark := range []string{"\n", "\r\n", `\n`, `\r\n`} {
		if rest, found := strings.CutPrefix(text, mark); found && rest != "" && (isBase64(rest[0]) || rest[0] == '\\') {
			return len(mark)
		}
	}
	return 0
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}

func (w *writer) standIn(run string) (text string, isMedia bool) {
	if run = bare(run); w.encoded[run] {
		return note("the data of a media block"), true
	}
	if len(run) < shortestMedia {
		return "", false
	}
	head, err := mcp.Content{Data: clip.Prefix(run, shortestMedia)}.Bytes()
	if sniffed := http.DetectContentType(head); err == nil && mediaType.MatchString(sniffed) {
		return note("%d bytes of %s left out", len(run)*3/4, sniffed), true
	}
	return "", false
}
