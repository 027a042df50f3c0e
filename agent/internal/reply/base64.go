package reply

import (
	"cmp"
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

var jsonEscapes = strings.NewReplacer(`\/`, "/", `\u002B`, "+", `\u002b`, "+", `\u003d`, "=", `\u003D`, "=")

func (w *writer) seen(encoded string) {
	if w.encoded == nil {
		w.encoded = map[string]bool{}
	}
	w.encoded[strings.TrimRight(encoded, "=")] = true
}

// withoutBase64 puts a note in place of media within text, where structured
// content, its copy as text or a data: URL may hold it. Media that no block has
// brought is then treated as a block.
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
		start = end
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// base64End returns where the Base64 that begins at start ends, with its padding
// and with the escapes that encoders of JSON write into it.
func base64End(text string, start int) int {
	i := start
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
			return i
		}
	}
	return i
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}

func (w *writer) standIn(run string) (text string, isMedia bool) {
	if strings.Contains(run, `\`) {
		run = jsonEscapes.Replace(run)
	}
	if w.encoded[strings.TrimRight(run, "=")] {
		return note("the data of a media block"), true
	}
	if len(run) < shortestMedia {
		return "", false
	}
	head, err := mcp.Content{Data: clip.Prefix(run, shortestMedia)}.Bytes()
	if sniffed := http.DetectContentType(head); err == nil && mediaType.MatchString(sniffed) {
		return cmp.Or(w.binary(sniffed, run), note("the attached %s", sniffed)), true
	}
	return "", false
}
