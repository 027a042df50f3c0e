package openai

import (
	"cmp"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

const thinkOpen, thinkClose = "<think>", "</think>"

// A content sorts what a model writes into text, images and reasoning. Servers
// that do not know a model's template leave its reasoning in the text, as a
// leading think element.
type content struct {
	out     *wire.Answer
	stage   stage
	held    string // may be the start of a tag
	space   strings.Builder
	thought strings.Builder
}

type stage int

const (
	atStart stage = iota
	inThink
	afterThink
	inText
)

// addContent takes content that is a string or a list of parts.
func (c *content) addContent(value []byte) error {
	for part := range codec.Elements(value) {
		switch wire.Text(part, "type") {
		case "text", "output_text", "refusal":
			if err := c.addText(cmp.Or(wire.Text(part, "text"), wire.Text(part, "refusal"))); err != nil {
				return err
			}
		case "image_url":
			c.addImage(part)
		}
	}
	return c.addText(codec.Unquote(value))
}

// addImage keeps an image that comes as a data URL.
func (c *content) addImage(part []byte) {
	mimeType, data, _ := strings.Cut(strings.TrimPrefix(wire.Text(part, "image_url", "url"), "data:"), ";base64,")
	if image, ok := wire.DecodeMedia(mimeType, data); ok {
		c.out.Media, c.out.Started = append(c.out.Media, image), true
	}
}

func (c *content) addText(s string) error {
	s, c.held = c.held+s, ""
	switch c.stage {
	case atStart:
		trimmed := strings.TrimLeft(s, " \t\r\n")
		c.space.WriteString(s[:len(s)-len(trimmed)])
		if rest, ok := strings.CutPrefix(trimmed, thinkOpen); ok {
			c.stage = inThink
			return c.addText(rest)
		}
		if strings.HasPrefix(thinkOpen, trimmed) {
			c.held = trimmed
			return nil
		}
		s = c.space.String() + trimmed
	case inThink:
		thought, rest, closed := strings.Cut(s, thinkClose)
		if !closed {
			end := len(s) - wire.Overlap(s, thinkClose)
			c.think(s[:end])
			c.held = s[end:]
			return nil
		}
		c.think(thought)
		c.stage = afterThink
		return c.addText(rest)
	case afterThink:
		if s = strings.TrimLeft(s, " \t\r\n"); s == "" {
			return nil
		}
	}
	c.stage = inText
	return c.out.AddText(s)
}

func (c *content) think(s string) {
	c.thought.WriteString(s)
	c.out.ShowReasoning(s)
}

// flush passes on what has been held back, once the answer is whole.
func (c *content) flush() error {
	switch c.stage {
	case atStart:
		return c.out.AddText(c.space.String() + c.held)
	case inThink:
		c.think(c.held)
	}
	return nil
}
