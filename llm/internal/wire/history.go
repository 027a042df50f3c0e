package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/llm"
)

// A Place is where media can go in a request.
type Place int

// The places.
const (
	Nowhere     Place = iota // the model cannot take it
	UserMessage              // only there, so it moves to the next one
	InPlace                  // where it is
)

// HistoryRules say which messages a service takes.
type HistoryRules struct {
	// Place says where an image, a sound or a document in a message of the given
	// role can go. The user's own media is refused if it can go nowhere. Other
	// media only leaves a note, since it stays in the history, where it would
	// fail every later turn.
	Place func(llm.Part, llm.Role) Place
	// LegalID reports whether the service takes a call id, which another may have made.
	LegalID func(string) bool
	// UniqueIDs forbids an id to come again in a later message.
	UniqueIDs bool
	// NoForcedTool asks in words for the tool that a request forces.
	NoForcedTool bool
	// Unfinished, if set, reports whether an assistant's message that has only
	// reasoning holds work that the service is to go on with.
	Unfinished func(llm.Message) bool
}

// An arranger makes a history fit the rules. It copies only what it changes.
type arranger struct {
	HistoryRules
	out     []llm.Message
	moved   []llm.Part        // media that waits for a user message
	uses    map[string]int    // of each call id, for UniqueIDs
	renamed map[string]string // the stand-ins for call ids
}

// arrange returns messages that the service takes. Media that must move leaves a
// note, and follows in one user message after all the replies, since nothing may
// stand between a call and its reply. What a message becomes depends only on the
// messages before it, so a longer history starts with the same bytes.
func arrange(messages []llm.Message, rules HistoryRules) ([]llm.Message, error) {
	a := &arranger{HistoryRules: rules, out: make([]llm.Message, 0, len(messages)+1), uses: map[string]int{}, renamed: map[string]string{}}
	for i, m := range messages {
		if err := check(m); err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		if err := a.add(m); err != nil {
			return nil, err
		}
	}
	a.flush()
	return a.out, nil
}

func (a *arranger) add(m llm.Message) (err error) {
	switch m.Role {
	case llm.RoleUser:
		a.flush()
		m.Parts, err = a.userParts(m.Parts)
	case llm.RoleAssistant:
		a.flush()
		m.Parts = a.renameCalls(a.placeMedia(m.Parts, m.Role, ""))
		said := slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.ToolCall != nil || isMedia(p) || !IsBlank(p.Text) })
		if !said && (a.Unfinished == nil || !a.Unfinished(m)) {
			return nil // services refuse an empty message, even one of their own
		}
	case llm.RoleTool:
		if m.Parts = a.replies(m.Parts); len(m.Parts) == 0 {
			return nil
		}
	}
	a.out = append(a.out, m)
	return err
}

func (a *arranger) flush() {
	if len(a.moved) > 0 {
		a.out, a.moved = append(a.out, llm.Message{Role: llm.RoleUser, Parts: a.moved}), nil
	}
}

func (a *arranger) userParts(parts []llm.Part) ([]llm.Part, error) {
	if !slices.ContainsFunc(parts, isMedia) {
		return parts, nil
	}
	parts = slices.Clone(parts)
	for i, p := range parts {
		if text, ok := asText(p); ok {
			parts[i] = text
		} else if isMedia(p) && (len(p.Data) == 0 || a.Place(p, llm.RoleUser) == Nowhere) {
			return nil, refuseMedia(p)
		}
	}
	return parts, nil
}

// placeMedia deals with the media of an assistant's message, or of the reply to a call.
func (a *arranger) placeMedia(parts []llm.Part, role llm.Role, callID string) []llm.Part {
	if !slices.ContainsFunc(parts, isMedia) {
		return parts
	}
	source := "the assistant's message"
	if role == llm.RoleTool {
		source = "tool call " + callID
	}
	parts = slices.Clone(parts)
	for i, p := range parts {
		text, isText := asText(p)
		switch {
		case !isMedia(p):
		case isText:
			parts[i] = text
		case len(p.Data) == 0 || a.Place(p, role) == Nowhere:
			parts[i] = llm.Text(fmt.Sprintf("[%s (%.60s, %d bytes): this model cannot take it]", p.Type, p.MIMEType, len(p.Data)))
		case a.Place(p, role) == UserMessage:
			parts[i] = llm.Text(fmt.Sprintf("[%s (%.60s): see the next user message]", p.Type, p.MIMEType))
			a.moved = append(a.moved, llm.Text(fmt.Sprintf("The %s from %s:", p.Type, source)), p)
		}
	}
	return parts
}

// renameCalls gives a stand-in to each call id that the service would refuse.
func (a *arranger) renameCalls(parts []llm.Part) []llm.Part {
	copied := false
	for i, p := range parts {
		if p.ToolCall == nil {
			continue
		}
		call := *p.ToolCall
		earlier := a.uses[call.ID]
		if a.UniqueIDs {
			a.uses[call.ID]++
		}
		if earlier == 0 && call.ID != "" && a.LegalID(call.ID) {
			continue
		}
		// Nine letters and digits suit every service, and Mistral takes nothing else.
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", earlier, call.ID))
		call.ID = base32.StdEncoding.EncodeToString(sum[:])[:9]
		if !copied {
			parts, copied = slices.Clone(parts), true
		}
		a.renamed[p.ToolCall.ID], parts[i] = call.ID, call.Part()
	}
	return parts
}

func (a *arranger) replies(parts []llm.Part) []llm.Part {
	changes := func(p llm.Part) bool {
		return a.renamed[p.ToolResult.CallID] != "" || slices.ContainsFunc(p.ToolResult.Parts, isMedia)
	}
	if !slices.ContainsFunc(parts, changes) {
		return parts
	}
	parts = slices.Clone(parts)
	for i, p := range parts {
		result := *p.ToolResult
		result.CallID = cmp.Or(a.renamed[result.CallID], result.CallID)
		result.Parts = a.placeMedia(result.Parts, llm.RoleTool, result.CallID)
		parts[i] = result.Part()
	}
	return parts
}

// IsBlank reports whether text is only white space, which some services refuse.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// check refuses a message with a part that could only be dropped.
func check(m llm.Message) error {
	if m.Role != llm.RoleUser && m.Role != llm.RoleAssistant && m.Role != llm.RoleTool {
		return fmt.Errorf("unknown role %q", m.Role)
	}
	for _, p := range m.Parts {
		var ok bool
		switch p.Type {
		case llm.PartText, llm.PartImage, llm.PartAudio, llm.PartDocument:
			ok = m.Role != llm.RoleTool
		case llm.PartToolCall:
			ok = m.Role == llm.RoleAssistant && p.ToolCall != nil
		case llm.PartReasoning:
			ok = m.Role == llm.RoleAssistant
		case llm.PartToolResult:
			ok = m.Role == llm.RoleTool && p.ToolResult != nil
		}
		if !ok {
			return fmt.Errorf("a part of type %q is empty, or does not belong in a message of role %q", p.Type, m.Role)
		}
	}
	return nil
}
