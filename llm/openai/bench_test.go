package openai

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

// BenchmarkStep measures the provider's share of an agent's step, without a
// network: 100 real tools, a history, and an answer of 200 chunks.
func BenchmarkStep(b *testing.B) {
	const chunk = `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1790000000,"model":"gpt-4o-2024-08-06",` +
		`"system_fingerprint":"fp_0123456789","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`
	stream := strings.Repeat(events(chunk), 200) + events(finish("stop"), done)
	p := inMemory(func(*http.Request) *http.Response {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(stream))}
	}).provider(b, Options{})
	for _, messages := range []int{10, 100, 1000} {
		req, prose := &llm.Request{Tools: catalog(b)[:100]}, strings.Repeat("A sentence of \"ordinary\" length.\n", 8)
		for len(req.Messages) < messages {
			calls := wiretest.Calls(fmt.Sprint("call_", len(req.Messages)))
			req.Messages = append(req.Messages, llm.User(prose), calls, wiretest.Replies(calls, llm.Text(prose)), llm.Assistant(prose))
		}
		b.Run(fmt.Sprint(messages, " messages"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := p.Generate(b.Context(), req, func(llm.Delta) {}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
