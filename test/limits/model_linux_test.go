//go:build capped && !race

package limits

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/agui"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/gemini"
	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

// A repetition is a body in which one piece comes many times.
type repetition struct{ head, piece, tail string }

// times returns the body with n pieces, without holding it in memory.
func (r repetition) times(n int) io.Reader {
	each := max(mib/len(r.piece), 1)
	chunk, readers := strings.Repeat(r.piece, each), []io.Reader{strings.NewReader(r.head)}
	for ; n > 0; n -= each {
		readers = append(readers, strings.NewReader(chunk[:min(n, each)*len(r.piece)]))
	}
	return io.MultiReader(append(readers, strings.NewReader(r.tail))...)
}

func (r repetition) within(size int) io.Reader { return r.times((size - kib) / len(r.piece)) }

func TestCappedAnswersOfAModel(t *testing.T) {
	const mostPieces = 1 << 16
	event := func(data string) string { return "data: " + data + "\n\n" }
	compatible := func(api openai.API) func(string) llm.Provider {
		return func(url string) llm.Provider { return must(openai.New(openai.Options{API: api, BaseURL: url})) }
	}
	words := text(16 * kib)
	for name, api := range map[string]struct {
		open         func(url string) llm.Provider
		text, pieces repetition
	}{
		"Messages": {
			func(url string) llm.Provider { return must(anthropic.New(anthropic.Options{BaseURL: url})) },
			repetition{"", event(`{"type":"content_block_delta","delta":{"type":"text_delta","text":"` + words + `"}}`), event(`{"type":"message_stop"}`)},
			repetition{`{"type":"message","content":[`, "{},", "{}]}"},
		},
		"generateContent": {
			func(url string) llm.Provider { return must(gemini.New(gemini.Options{BaseURL: url})) },
			repetition{"", event(`{"candidates":[{"content":{"parts":[{"text":"` + words + `"}]}}]}`), event(`{"candidates":[{"finishReason":"STOP"}]}`)},
			repetition{`{"candidates":[{"finishReason":"STOP","content":{"parts":[`, `{"functionCall":{}},`, "{}]}}]}"},
		},
		"Chat Completions": {
			compatible(openai.ChatCompletions),
			repetition{"", event(`{"choices":[{"delta":{"content":"` + words + `"}}]}`), event("[DONE]")},
			repetition{`{"choices":[{"message":{"tool_calls":[`, `{"id":"a"},`, "{}]}}]}"},
		},
		"Responses": {
			compatible(openai.Responses),
			repetition{"", event(`{"type":"response.output_text.delta","delta":"` + words + `"}`), event(`{"type":"response.completed"}`)},
			repetition{`{"output":[`, "{},", "{}]}"},
		},
	} {
		ask := func(t *testing.T, answer io.Reader) error {
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, answer) }))
			defer service.Close()
			_, err := api.open(service.URL).Generate(t.Context(), &llm.Request{Messages: []llm.Message{llm.User("hi")}}, nil)
			return err
		}
		capped(t, name+", bytes", lineBudget, func(t *testing.T) {
			check(ask(t, api.text.within(64*mib)))
			wantLimit(t, ask(t, api.text.within(gib)), "answer in bytes", 64*mib)
		})
		capped(t, name+", pieces", lineBudget, func(t *testing.T) {
			check(ask(t, api.pieces.times(mostPieces-1)))
			wantLimit(t, ask(t, api.pieces.within(64*mib)), "blocks and calls", mostPieces)
		})
	}
}

func TestCappedRequestsOfAFrontEnd(t *testing.T) {
	const start = `{"threadId":"t","runId":"r","messages":[`
	history := repetition{start + `{"role":"assistant","content":"`, "x", `"},{"id":"m","role":"user","content":"hi"}]}`}
	for name, c := range map[string]struct {
		body repetition
		size int
		want string
	}{
		"just under":    {history, 32 * mib, "RUN_FINISHED"},
		"1 GiB":         {history, gib, "larger than"},
		"tiny messages": {repetition{start, "{},", "{}]}"}, 32 * mib, "limit on messages"},
		"tiny parts":    {repetition{start + `{"role":"user","content":[`, "{},", "{}]}]}"}, 32 * mib, "limit on messages"},
	} {
		capped(t, name, lineBudget, func(t *testing.T) {
			h := must(host.New(host.Options{Store: store.NewMemory()}))
			defer h.Close()
			threads := must(thread.New(h, thread.Options{Agent: agent.Options{Provider: mcptest.NewModel(mcptest.Say("hello"))}}))
			defer threads.Close()
			req, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", c.body.within(c.size)), httptest.NewRecorder()
			req.Header.Set("Content-Type", "application/json")
			must(agui.New(threads, agui.Options{User: func(*http.Request) (string, error) { return "ada", nil }})).ServeHTTP(w, req)
			if !strings.Contains(w.Body.String(), c.want) {
				t.Errorf("got %d: %.500s", w.Code, w.Body)
			}
		})
	}
}
