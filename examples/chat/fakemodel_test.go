package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// A fakeModel is a Chat Completions endpoint that does as the last message says:
//
//	call NAME JSON  calls a tool, and then repeats its result
//	say TEXT        answers with TEXT, in which \n is a newline
//	hang            starts an answer and never ends it, also as a tool's result
//	cut             starts an answer and breaks off
//	fail            refuses the request
type fakeModel struct {
	flags []string

	mu   sync.Mutex
	last string // request
}

func newModel(t *testing.T) *fakeModel {
	m := &fakeModel{}
	endpoint := httptest.NewServer(m)
	t.Cleanup(endpoint.Close)
	m.flags = []string{"--base-url", endpoint.URL + "/v1", "--model", "openai:as/typed"}
	return m
}

func (m *fakeModel) with(args ...string) []string { return append(args, m.flags...) }

func (m *fakeModel) request() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

func (m *fakeModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body fails to decode
	m.mu.Lock()
	m.last = string(body)
	m.mu.Unlock()
	var req struct {
		Messages []struct {
			Role    string
			Content any // a string or a list of parts
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	last := req.Messages[len(req.Messages)-1]
	text := fmt.Sprint(last.Content)
	send := func(format string, args ...string) {
		quoted := make([]any, len(args))
		for i, arg := range args {
			quoted[i], _ = json.Marshal(arg) // a string always encodes
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: "+format+"\n\n", quoted...)
		w.(http.Flusher).Flush()
	}
	say := func(text string) {
		for piece := range strings.SplitAfterSeq(text, " ") {
			send(`{"choices":[{"delta":{"content":%s}}]}`, piece)
		}
	}
	switch verb, rest := cutWord(text); {
	case last.Role == "tool" && verb != "hang":
		say("The tool said: " + text)
	case verb == "call":
		name, args := cutWord(rest)
		send(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":%s,"arguments":%s}}]}}]}`, name, args)
	case verb == "say":
		say(strings.ReplaceAll(rest, `\n`, "\n"))
	case verb == "hang":
		say("Let me think")
		<-r.Context().Done()
		return
	case verb == "cut":
		say("Half an")
		return
	case verb == "fail":
		http.Error(w, `{"error":{"message":"no such model"}}`, http.StatusBadRequest)
		return
	default:
		say("Noted.")
	}
	send(`{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4}}}`)
	send("[DONE]")
}
