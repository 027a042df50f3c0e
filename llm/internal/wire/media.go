package wire

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/llm"
)

// PDF is the one type of document that services take as it is.
const PDF = "application/pdf"

var commonImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func isMedia(p llm.Part) bool {
	return p.Type == llm.PartImage || p.Type == llm.PartAudio || p.Type == llm.PartDocument
}

// MediaType returns the MIME type of p as services spell it, without parameters.
// It needs no escapes in JSON. The bytes of an image or a PDF count for more than
// its label, because files are often named wrongly and services check.
func MediaType(p llm.Part) string {
	given, _, _ := strings.Cut(strings.ToLower(p.MIMEType), ";")
	found, _, _ := strings.Cut(http.DetectContentType(p.Data), ";")
	if given == "" || !strings.HasPrefix(given, "text/") && (found == PDF || slices.Contains(commonImages, found)) {
		given = found
	}
	given = strings.Map(func(c rune) rune {
		if isNameRune(c) || strings.ContainsRune("/.+", c) {
			return c
		}
		return -1
	}, given)
	switch given = strings.Replace(given, "/x-", "/", 1); given {
	case "image/jpg":
		return "image/jpeg"
	case "audio/mpeg":
		return "audio/mp3"
	case "audio/wave", "audio/vnd.wave":
		return "audio/wav"
	}
	return given
}

// Is reports whether p has one of the given media types.
func Is(p llm.Part, types ...string) bool { return slices.Contains(types, MediaType(p)) }

// IsCommonImage reports whether p is an image that OpenAI and Anthropic take.
func IsCommonImage(p llm.Part) bool { return Is(p, commonImages...) }

// asText returns a document of text as a text part, which every model takes.
func asText(p llm.Part) (llm.Part, bool) {
	if p.Type != llm.PartDocument || MediaType(p) == PDF || !utf8.Valid(p.Data) || slices.Contains(p.Data, 0) {
		return p, false
	}
	return llm.Text(fmt.Sprintf("<document name=%q type=%q>\n%s\n</document>", p.Name, MediaType(p), strings.TrimPrefix(string(p.Data), "\uFEFF"))), true
}

func refuseMedia(p llm.Part) error {
	if len(p.Data) == 0 {
		return Unsupported("the %s of type %.60q is empty", p.Type, p.MIMEType)
	}
	if strings.HasPrefix(MediaType(p), "text/") {
		return Unsupported("the %s %.60q is not text in UTF-8", p.Type, p.Name)
	}
	return Unsupported("the model takes no %s of type %.60q", p.Type, MediaType(p))
}

// DecodeMedia returns the part for base64 data in an answer, if it is any.
func DecodeMedia(mimeType, data string) (llm.Part, bool) {
	decoded, err := base64.StdEncoding.DecodeString(data)
	part := llm.Document(decoded, mimeType, "")
	switch kind, _, _ := strings.Cut(mimeType, "/"); kind {
	case "image":
		part.Type = llm.PartImage
	case "audio":
		part.Type = llm.PartAudio
	}
	return part, err == nil && len(decoded) > 0
}
