package agent_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
)

// wireRequest is a Chat Completions request as it arrives.
type wireRequest struct {
	size     int
	Tools    json.RawMessage
	Messages []struct {
		Role       string
		Content    json.RawMessage
		ToolCallID string `json:"tool_call_id"`
		ToolCalls  []struct {
			ID       string
			Function struct{ Arguments string }
		} `json:"tool_calls"`
	}
}

// fault says why a strict provider would refuse the request.
func (r wireRequest) fault() string {
	var open []string
	for _, m := range r.Messages {
		switch i := slices.Index(open, m.ToolCallID); {
		case m.Role == "tool" && i < 0:
			return "a reply has no call"
		case m.Role == "tool":
			open = slices.Delete(open, i, i+1)
		case len(open) > 0:
			return "a call has no reply"
		}
		for _, c := range m.ToolCalls {
			if open = append(open, c.ID); !json.Valid([]byte(c.Function.Arguments)) {
				return "a call's arguments are not JSON"
			}
		}
	}
	var tools []json.RawMessage
	if _ = json.Unmarshal(r.Tools, &tools); len(open) > 0 || len(tools) > 128 {
		return "a call has no reply, or there are too many tools"
	}
	return ""
}

// endpoint serves the streams in order, and returns a provider that uses it.
func endpoint(t *testing.T, streams ...string) (llm.Provider, func() []wireRequest) {
	var mu sync.Mutex
	var requests []wireRequest
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		req := wireRequest{size: len(body)}
		mu.Lock()
		defer mu.Unlock()
		if err := json.Unmarshal(body, &req); err != nil || req.fault() != "" || len(requests) == len(streams) {
			t.Errorf("request %d is refused: %v %s", len(requests)+1, err, req.fault())
			http.Error(w, "refused", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, streams[len(requests)])
		requests = append(requests, req)
	}))
	t.Cleanup(srv.Close)
	provider := must(openai.New(openai.Options{Model: "m", BaseURL: srv.URL, APIKey: "none", HTTPClient: srv.Client(), Attempts: 1}))
	return provider, func() []wireRequest {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func chunk(delta string) string { return `data: {"choices":[{"index":0,"delta":` + delta + "}]}\n\n" }

func finish(reason string) string {
	return chunk(`{},"finish_reason":"`+reason+`"`) + "data: [DONE]\n\n"
}

// toolChunks streams calls, given as a name and then arguments for each.
func toolChunks(pairs ...string) (stream string) {
	for i := 0; i < len(pairs); i += 2 {
		stream += chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":"c%d","type":"function","function":{"name":%q,"arguments":%q}}]}`, i/2, i/2, pairs[i], pairs[i+1]))
	}
	return stream
}

func calling(pairs ...string) string { return toolChunks(pairs...) + finish("tool_calls") }

var answerOK = chunk(`{"content":"ok"}`) + finish("stop")

func TestWireNullOptionalsAreDropped(t *testing.T) {
	l := newLab(t)
	model, _ := endpoint(t, calling("lab__echo", `{"text":"a","count":null}`), answerOK)
	res := must(must(agent.New(l.connect(t, nil), agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
	expectReplies(t, res.Conversation, "echo a")
}

func TestWireCutArgumentsNeverRun(t *testing.T) {
	for _, cut := range []string{`{"text":"b`, ``} {
		l := newLab(t)
		model, _ := endpoint(t, toolChunks("lab__picture", "", "lab__echo", cut)+finish("length"), answerOK)
		res := must(must(agent.New(l.connect(t, nil), agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
		expectReplies(t, res.Conversation, "", "error: the tool was not run: "+llm.ErrBadArguments.Error())
		l.expectRan(t, "picture")
	}
}

func TestWireImageFollowsAllReplies(t *testing.T) {
	model, requests := endpoint(t, calling("lab__picture", "{}", "lab__echo", "{}", "lab__picture", "{}"), answerOK)
	must(must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
	var got []string
	encoded := base64.StdEncoding.EncodeToString(png)
	for _, m := range requests()[1].Messages[3:] {
		text := string(m.Content)
		got = append(got, fmt.Sprint(m.Role, " ", strings.Contains(text, "image"), strings.Count(text, encoded), strings.Count(text, `"url":"data:image/png;base64,`+encoded)))
	}
	if want := []string{"tool true 0 0", "tool false 0 0", "tool true 0 0", "user true 2 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWireNextTurnWorksAfterCancelAndBreak(t *testing.T) {
	l := newLab(t)
	broken := chunk(`{"content":"Half an"}`) + toolChunks("lab__echo", `{"text":"never"}`)
	model, _ := endpoint(t, calling("lab__hang", "{}", "lab__hang", "{}"), broken, answerOK)
	bot := must(agent.New(l.connect(t, nil), agent.Options{Provider: model}))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-l.hanging; <-l.hanging; cancel() }()

	var conv agent.Conversation
	if _, err := bot.Run(ctx, &conv, hello, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("the canceled turn gave %v", err)
	}
	if res, err := bot.Run(t.Context(), &conv, hello, nil); !errors.Is(err, llm.ErrIncomplete) || res.Text != "" {
		t.Fatalf("the broken turn gave %q, %v", res.Text, err)
	}
	if got := conv.Messages[len(conv.Messages)-1].Text(); got != "Half an\n[interrupted]" {
		t.Errorf("the broken answer is kept as %q", got)
	}
	must(bot.Run(t.Context(), &conv, hello, nil))
	expectReplies(t, &conv, "may have run", "may have run")
}

func TestWireBrokenAnswerIsAskedForAgain(t *testing.T) {
	model, requests := endpoint(t, chunk(`{"content":"Half an"}`), answerOK)
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model}))
	var conv agent.Conversation
	if _, err := bot.Run(t.Context(), &conv, hello, nil); !errors.Is(err, llm.ErrIncomplete) {
		t.Fatalf("the broken turn gave %v", err)
	}
	res := must(bot.Run(t.Context(), &conv, llm.Message{}, nil))
	if sent := requests()[1].Messages; sent[len(sent)-1].Role != "user" {
		t.Errorf("the history ends with %s", sent[len(sent)-1].Content)
	}
	if len(conv.Messages) != 2 || conv.Messages[1].Text() != res.Text {
		t.Errorf("the conversation is %+v", conv.Messages)
	}
}

func TestWireHistoryIsTrimmed(t *testing.T) {
	const turns, budget = 8, 30_000
	model, requests := endpoint(t, slices.Repeat([]string{calling("lab__big", "{}", "lab__echo", "{}"), calling("lab__big", "{}", "lab__big", "{}"), answerOK}, turns)...)
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model, Limits: agent.Limits{ContextTokens: budget}}))
	var conv agent.Conversation
	for range turns {
		must(bot.Run(t.Context(), &conv, hello, nil))
	}
	for i, req := range requests() {
		if req.size > 3*budget+1000 || req.Messages[1].Role != "user" {
			t.Errorf("request %d has %d bytes, and begins with a %s message", i, req.size, req.Messages[1].Role)
		}
	}
	if len(conv.Messages) != 6*turns {
		t.Errorf("the conversation has %d messages", len(conv.Messages))
	}
}
