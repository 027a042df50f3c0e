package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// maxAttachmentBytes bounds the files of one message together, and piped input.
const maxAttachmentBytes = 20 << 20

const pdfType = "application/pdf"

var errEmpty = errors.New("empty")

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

var (
	// mention matches @path, @"a path" and @a\ path at the start of a word.
	mention = regexp.MustCompile(`(?:^|\s)@("[^"\n]+"|'[^'\n]+'|(?:\\ |\S)*)`)
	// pathLike matches what can hardly be meant as a handle, a domain, a package or a decorator.
	pathLike = regexp.MustCompile(`^(["'/]|~/|\.\.?/)|(?i:\.(txt|md|log|csv|json|ya?ml|toml|xml|html|pdf|png|jpe?g|gif|webp|docx|xlsx|go|py|js|ts))$`)
)

// message returns what the user typed, after the files that it mentions.
func (c *chat) message(text string) (llm.Message, error) {
	var parts []llm.Part
	seen, room := map[string]bool{}, maxAttachmentBytes
	pasted := strings.Contains(text, "\n") // as code is, in which an @ is seldom a file
	for _, match := range mention.FindAllStringSubmatch(text, -1) {
		word := match[1]
		if _, err := os.Stat(mentionedPath(word)); err != nil {
			word = strings.TrimRight(word, ".,;:!?)") // the sentence's own
		}
		path := mentionedPath(word)
		if seen[path] {
			continue
		}
		seen[path] = true
		if err := checkRegular(path); err != nil {
			if pathLike.MatchString(word) && !pasted {
				return llm.Message{}, fmt.Errorf("%w\nNothing was sent. If @%s is not meant as a file, put it in `backticks`", err, word)
			}
			if strings.ContainsAny(word, "./") {
				c.ui.Note(styled.Dim.Linef("@%s is not a file, so it goes as text.", word))
			}
			continue
		}
		part, err := c.attachFile(path, room)
		if err != nil {
			return llm.Message{}, err
		}
		parts, room = append(parts, part), room-len(part.Data)
		c.ui.Note(styled.Dim.Linef("Attached %s (%s, %s).", path, part.MIMEType, count(len(part.Data), "byte")))
	}
	return llm.Message{Role: llm.RoleUser, Parts: append(parts, llm.Text(text))}, nil
}

func mentionedPath(word string) string { return typedPath(strings.ReplaceAll(word, `\ `, " ")) }

// checkRegular keeps the chat from waiting on a pipe or a device.
func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return err
}

func (c *chat) attachFile(path string, room int) (llm.Part, error) {
	f, err := os.Open(path)
	if err != nil {
		return llm.Part{}, err
	}
	defer f.Close()
	data, err := readAtMost(f, room)
	if err != nil {
		return llm.Part{}, fmt.Errorf("%s cannot be attached: %w", path, err)
	}
	return c.attachment(path, data)
}

func readAtMost(r io.Reader, room int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(room)+1))
	if len(data) > room {
		return nil, &mcp.LimitError{Limit: "bytes attached to a message", Max: maxAttachmentBytes}
	}
	return data, err
}

// attachment tells by its content whether data is an image, a PDF or text.
func (c *chat) attachment(name string, data []byte) (llm.Part, error) {
	switch kind := http.DetectContentType(data); {
	case slices.Contains(imageTypes, kind):
		return llm.Image(data, kind), nil
	case kind == pdfType:
		return llm.Document(data, kind, name), nil
	}
	text, ok := decodeText(data)
	switch {
	case !ok:
		return llm.Part{}, fmt.Errorf("%s is not a PDF, an image (PNG, JPEG, GIF, WebP) or text in UTF-8 or UTF-16; save text in another encoding as UTF-8", name)
	case len(text) == 0:
		return llm.Part{}, fmt.Errorf("%s is %w", name, errEmpty)
	}
	return llm.Document(text, "text/plain", name), nil
}

// decodeText returns data as UTF-8 with no byte-order mark and with Unix line
// ends. It reports false for anything but Unicode text.
func decodeText(data []byte) (text []byte, ok bool) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err == nil && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
}

// completeMention completes the path of an @ that text ends in.
func completeMention(ctx context.Context, text string) (start int, words []string) {
	matches := mention.FindAllStringSubmatchIndex(text, -1)
	if len(matches) == 0 || matches[len(matches)-1][1] < len(text) {
		return 0, nil
	}
	start = matches[len(matches)-1][2]
	path := strings.ReplaceAll(text[start:], `\ `, " ")
	base, words := completePath(ctx, path)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, " ", `\ `)
	}
	return start + base + strings.Count(path[:base], " "), words
}
