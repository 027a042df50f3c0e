package gemini

import (
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// unsigned is what Gemini accepts in place of a thought signature, for a call
// that it did not make itself: "skip_thought_signature_validator" in base64, since
// a signature is bytes.
const unsigned = `"c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="`

// place says where media can go.
func (r *request) place(p llm.Part, role llm.Role) wire.Place {
	common := wire.Is(p, "image/png", "image/jpeg", "image/webp", wire.PDF)
	other := wire.Is(p, "image/heic", "image/heif") || strings.HasPrefix(wire.MediaType(p), "audio/")
	switch {
	case role == llm.RoleUser && !strings.HasPrefix(wire.MediaType(p), "text/"):
		return wire.InPlace // the service judges it
	case !common && !other, r.Quirks.Has(noToolMedia):
		return wire.Nowhere
	case role == llm.RoleTool && (other || r.Quirks.Has(textReplies)):
		return wire.UserMessage
	}
	return wire.InPlace
}

func (r *request) appendContents(b []byte) []byte {
	var calls []llm.ToolCall // of the model's last content
	b = wire.Open(b, `"contents":[`)
	for run := range wire.Runs(r.Messages) {
		if run[0].Role != llm.RoleAssistant {
			b = r.appendUser(b, run, calls)
			continue
		}
		if b[len(b)-1] == '[' { // a call must follow the user's content
			b = append(b, `{"role":"user","parts":[{"text":"`+wire.Blank+`"}]}`...)
		}
		b, calls = wire.Open(b, `{"role":"model","parts":[`), nil
		for _, m := range run {
			b, calls = r.appendModel(b, m), append(calls, m.ToolCalls()...)
		}
		b = append(b, "]}"...)
	}
	return append(b, ']')
}

// appendUser appends the user's side. Responses come first and in the order of the
// calls, since older models pair them by position. They have a content of their
// own, because Gemini takes whatever shares it for the model's own words.
func (r *request) appendUser(b []byte, run []llm.Message, calls []llm.ToolCall) []byte {
	const open = `{"role":"user","parts":[`
	results := map[string]*llm.ToolResult{}
	for _, m := range run {
		for _, p := range m.Parts {
			if p.ToolResult != nil {
				results[p.ToolResult.CallID] = p.ToolResult
			}
		}
	}
	b = wire.Open(b, open)
	for _, call := range calls {
		if result := results[call.ID]; result != nil {
			b = appendResponse(b, r.Service.Tools.Name(call.Name), result)
			delete(results, call.ID)
		}
	}
	responded := b[len(b)-1] != '['
	for _, m := range run {
		for _, p := range m.Parts {
			if p.ToolResult != nil && results[p.ToolResult.CallID] != nil {
				p = llm.Text(p.ToolResult.Text()) // without its call it has no name to go under
			}
			if p.Text == "" && p.Data == nil {
				continue
			}
			if responded {
				b, responded = append(b, "]},"+open...), false
			}
			b = append(openPart(b, p), '}')
		}
	}
	if b[len(b)-1] == '[' {
		b = append(openPart(b, llm.Text(wire.Blank)), '}')
	}
	return append(b, "]}"...)
}

func appendResponse(b []byte, name string, result *llm.ToolResult) []byte {
	key := "output"
	if result.IsError {
		key = "error"
	}
	b = wire.AppendText(codec.AppendString(wire.Open(b, `{"functionResponse":{"id":`), result.CallID), "name", name)
	b = append(wire.AppendText(append(b, `,"response":{`...), key, result.Text()), '}')
	if media := slices.DeleteFunc(slices.Clone(result.Parts), func(p llm.Part) bool { return p.Data == nil }); len(media) > 0 {
		b = append(b, `,"parts":[`...)
		for _, p := range media {
			b = append(openPart(b, p), '}')
		}
		b = append(b, ']')
	}
	return append(b, "}}"...)
}

// openPart appends a part of text or media, without its closing brace.
func openPart(b []byte, p llm.Part) []byte {
	if p.Type == llm.PartText {
		return codec.AppendString(wire.Open(b, `{"text":`), p.Text)
	}
	b = codec.AppendString(wire.Open(b, `{"inlineData":{"mimeType":`), wire.MediaType(p))
	return append(wire.AppendData(b, "data", "", p.Data), '}')
}

func (r *request) appendModel(b []byte, m llm.Message) []byte {
	var layout wire.Layout
	if !r.Quirks.Has(noSignatureReplay) {
		layout = r.Layout(m)
	}
	firstCall := true
	for p, data := range layout.Replay(m) {
		switch {
		case p.Type == llm.PartReasoning:
			if codec.IsObject(data) {
				b = codec.AppendRaw(codec.AppendComma(b), data)
			}
			continue
		case p.ToolCall != nil:
			if firstCall && data == nil { // of parallel calls, only the first is signed
				data = []byte(unsigned)
			}
			name, arguments := r.PastCall(p.ToolCall)
			b = wire.AppendText(codec.AppendString(wire.Open(b, `{"functionCall":{"id":`), p.ToolCall.ID), "name", name)
			b, firstCall = append(codec.AppendRaw(wire.AppendName(b, "args"), []byte(arguments)), '}'), false
		case p.Text == "" && p.Data == nil && data == nil:
			continue
		default:
			b = openPart(b, p)
		}
		if codec.IsString(data) {
			b = codec.AppendRaw(wire.AppendName(b, "thoughtSignature"), data)
		}
		b = append(b, '}')
	}
	return b
}
