package textcall

import (
	"testing"
)

const call = `{"name": "fs__read", "arguments": {"path": "a"}}`

func isRead(name string) bool { return name == "fs__read" }

var calls = []string{
	call, "[" + call + "]", "```json\n" + call + "\n```", `{"name":"fs__read","parameters":{}}`,
	`{"tool_calls":[{"type":"function","function":` + call + `}]}`,
	"<tool_call>\n" + call + "\n</tool_call>\n", "<tool_call>" + call, "<|python_tag|>" + call, "[TOOL_CALLS][" + call + "]", `[TOOL_CALLS]fs__read[ARGS]{}`,
	"<function=fs__read>\n<parameter=path>a</parameter>\n</function>", `<function_calls><invoke name="fs__read"></invoke></function_calls>`,
	`<|channel|>commentary to=functions.fs__read <|constrain|>json<|message|>{}`, "<｜tool▁calls▁begin｜>fs__read<｜tool▁calls▁end｜>",
	`[fs__read(path="a")]`, "```tool_code\nprint(fs__read(path='a'))\n```", `fs__read {"path":"a"}`,
}

func TestIs(t *testing.T) {
	for _, text := range calls {
		if !Is(text, isRead) || Is("A call looks like this: "+text, isRead) || Is(text+" is how a call looks.", isRead) {
			t.Errorf("%s is not told from a quotation of it", text)
		}
	}
	for _, text := range []string{"", `{"name":"Ada","arguments":[]}`, `{"name":"fs__read"}`, `{"name":"fs__read","description":"Reads","parameters":{}}`,
		"print(1)", "<p>Hello</p>", "[1]", "fs__read (the tool)"} {
		if Is(text, isRead) {
			t.Errorf("%s is taken for a call", text)
		}
	}
}

func FuzzIs(f *testing.F) {
	for _, text := range calls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if Is("See: "+text+".", isRead) {
			t.Error("a sentence is taken for a call")
		}
	})
}
