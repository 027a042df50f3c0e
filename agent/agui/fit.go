package agui

import (
	"fmt"
	"slices"
	"strings"
)

// shortText is how much of a text is shown whatever room is left.
const shortText = 1 << 10

// A room is the bytes that an event has left.
type room int

// fit shortens messages in place, so that their long texts and their media take at
// most size bytes. Texts get room first, and of each sort the newest. Every run
// begins with a snapshot, so one that a client refuses would end the thread for good.
func fit(messages []message, size int) []message {
	r := room(size)
	for i := range slices.Backward(messages) {
		r.fitTexts(&messages[i])
	}
	for i := range slices.Backward(messages) {
		r.fitMedia(&messages[i])
	}
	return messages
}

func (r *room) fitTexts(m *message) {
	switch c := m.Content.(type) {
	case text:
		m.Content = text(r.shorten(string(c)))
	case parts:
		c = slices.Clone(c)
		for i := range c {
			c[i].Text = r.shorten(c[i].Text)
		}
		m.Content = c
	}
	m.Error = r.shorten(m.Error)
}

// fitMedia changes the copy of the parts that fitTexts has made.
func (r *room) fitMedia(m *message) {
	if !r.take(encodedSize(m.Metadata.App)) {
		m.Metadata.App = nil
	}
	all, _ := m.Content.(parts)
	for i, p := range all {
		if !r.take(encodedSize(p.Source.Value)) {
			all[i] = part{Type: "text", Text: fmt.Sprintf("[%.100s, too large to show]", p.Source.MIMEType)}
		}
	}
}

func (r *room) shorten(s string) string {
	if len(s) <= shortText || r.take(encodedSize(s)) {
		return s
	}
	return fmt.Sprintf("%s\n[%d bytes in all, too large to show]", strings.ToValidUTF8(s[:shortText], ""), len(s))
}

func (r *room) take(size int) bool {
	if room(size) > *r {
		return false
	}
	*r -= room(size)
	return true
}

// encodedSize returns about what s takes as a string in JSON, with its escapes.
func encodedSize[T ~string | ~[]byte](s T) int {
	size := len(s)
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			size++
		case c < ' ', c == '<', c == '>', c == '&':
			size += len(`\u0000`) - 1
		}
	}
	return size
}
