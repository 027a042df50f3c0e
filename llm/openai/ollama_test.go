package openai

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

func TestOllamaCannotDropTheQuestionUnnoticed(t *testing.T) {
	loaded := func(window int) wiretest.Reply {
		return wiretest.Reply{Body: fmt.Sprintf(`{"models":[{"name":"other","context_length":1},{"name":"m:latest","context_length":%d}]}`, window)}
	}
	read := func(tokens int) wiretest.Reply {
		return wiretest.Events(says("hello"), fmt.Sprintf(`{"usage":{"prompt_tokens":%d}}`, tokens), done)
	}
	none, old := wiretest.Reply{Body: `{"models":[]}`}, wiretest.Reply{Status: 404}
	for name, tt := range map[string]struct {
		words   int // of one token each
		replies []wiretest.Reply
		tooLong bool
	}{
		"just within":           {3600, []wiretest.Reply{read(3600)}, false},
		"over":                  {5000, []wiretest.Reply{loaded(4096)}, true},
		"within a large window": {5000, []wiretest.Reply{loaded(32768), read(5000)}, false},
		"over a large window":   {90000, []wiretest.Reply{loaded(32768)}, true},
		"loaded only now":       {5000, []wiretest.Reply{none, read(4000), loaded(4096)}, true},
		"loaded large":          {5000, []wiretest.Reply{none, read(4000), loaded(8192)}, false},
		"old, and dropped":      {5000, []wiretest.Reply{old, read(4000), old}, true},
		"old, and whole":        {5000, []wiretest.Reply{old, read(4900), old}, false},
	} {
		calls, s := wiretest.Calls("1"), wiretest.Serve(tt.replies...)
		earlier := llm.Assistant(strings.Repeat("word ", 9000)) // Ollama may drop this
		req := ask(earlier, llm.User("why?"), calls, wiretest.Replies(calls, llm.Text(strings.Repeat("word ", tt.words))))
		_, err := wiretest.Try(t, at(t, s, Options{Preset: Ollama}), req)
		named := llm.KindOf(err) == llm.KindTooLong && strings.Contains(err.Error(), "OLLAMA_CONTEXT_LENGTH")
		if named != tt.tooLong || !named && err != nil || len(s.Requests) != len(tt.replies) {
			t.Errorf("%s: got %v after %d requests", name, err, len(s.Requests))
		}
		if len(tt.replies) > 1 && s.Requests[0].URL != wiretest.URL+"/api/ps" {
			t.Errorf("%s: asked %s", name, s.Requests[0].URL)
		}
	}
}

func TestOllamaIsToldInWordsWhatItDiscards(t *testing.T) {
	req := ask()
	req.Tools = []llm.Tool{{Name: "a", InputSchema: json.RawMessage(`{"properties":{"n":{"type":"integer","description":"Count.","minimum":1,"default":5},
		"in":{"properties":{"day":{"type":"string","format":"date","pattern":"^2.*$"}}}}}`)}}
	for _, opts := range []Options{{Preset: Ollama}, {BaseURL: "http://model.invalid:11434/v1"}} {
		s := wiretest.Serve(saysHello)
		wiretest.Generate(t, at(t, s, opts), req)
		s.Last().Has(t, map[string]string{"tools": `[{"type":"function","function":{"name":"a","parameters":{"type":"object","properties":{
			"n":{"type":"integer","description":"Count. (default: 5) (minimum: 1)"},
			"in":{"type":"object","properties":{"day":{"type":"string","description":"(format: \"date\") (pattern: \"^2.*$\")"}}}}}}}]`})
	}
}
