package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

var wholeStreams = map[string]string{
	"ordinary":               events(says("hel"), says("lo"), finish("stop"), done),
	"no finish reason":       events(says("hello"), done),
	"no [DONE]":              events(says("hello"), finish("stop")),
	"no last blank line":     events(says("hello")) + "data: [DONE]",
	"no blank lines":         strings.ReplaceAll(events(says("hel"), says("lo"), done), "\n\n", "\n"),
	"CRLF":                   strings.ReplaceAll(events(says("hello"), done), "\n", "\r\n"),
	"empty data":             "data:\n\n" + events(says("hello"), "", done),
	"a thousand keep-alives": strings.Repeat(": keep-alive\n\n", 1000) + events(says("hello"), done),
	"data on several lines":  "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hello\"}}]}\n\n" + events(done),
	"a null error":           events(`{"error":null,"choices":[{"delta":{"content":"hello"}}]}`, done),
	"content in parts":       events(delta(`"content":[{"type":"text","text":"hello"}]`), done),
	"a plain JSON reply":     "{\n" + `"choices":[{"message":{"role":"assistant","content":"hello"},"finish_reason":"stop"}]}`,
}

func TestWholeStreams(t *testing.T) {
	for name, body := range wholeStreams {
		t.Run(name, func(t *testing.T) {
			resp := generate(t, serve(t, ok(body)).provider(t, Options{}), ask())
			if resp.Message.Text() != "hello" || resp.StopReason != llm.StopEnd {
				t.Errorf("got %+v", resp)
			}
		})
	}
}

func TestUsageInALastChunkWithoutChoices(t *testing.T) {
	e := serve(t, ok(events(says("a"), finish("length"), `{"model":"m-1","choices":[],"usage":{"prompt_tokens":9,"completion_tokens":5,`+
		`"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":2}}}`, done)))
	want := &llm.Response{
		Message: llm.Assistant("a"), Model: "m-1", StopReason: llm.StopMaxTokens,
		Usage: llm.Usage{InputTokens: 9, OutputTokens: 5, CachedTokens: 4, ReasoningTokens: 2},
	}
	if diff := cmp.Diff(want, generate(t, e.provider(t, Options{}), ask())); diff != "" {
		t.Error(diff)
	}
	e.last().has(t, map[string]string{"stream": "true", "stream_options": `{"include_usage":true}`})
}

func TestACutStreamIsAnErrorAndIsNotRetried(t *testing.T) {
	start := events(says("half"))
	for name, tt := range map[string]struct {
		api   API
		reply http.HandlerFunc
	}{
		"between events":  {ChatCompletions, ok(start)},
		"inside an event": {ChatCompletions, ok(start + `data: {"choi`)},
		"inside a call":   {ChatCompletions, ok(events(fragment(`"id":"1"`, "a", ""), finish("stop")))},
		"by the service":  {ChatCompletions, ok(start + events(finish("error"), done))},
		"short body":      {ChatCompletions, reply(http.StatusOK, start, "Content-Length", "9999")},
		"responses":       {Responses, ok(events(`{"type":"response.output_text.delta","delta":"half"}`, done))},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, tt.reply)
			resp, err := e.provider(t, Options{API: tt.api}).Generate(t.Context(), ask(), nil)
			if resp != nil || !errors.Is(err, llm.ErrIncomplete) || len(e.all()) != 1 {
				t.Errorf("got %v, %v after %d requests", resp, err, len(e.all()))
			}
		})
	}
}

func TestErrorsInsideASuccess(t *testing.T) {
	const failure = `{"error":{"message":"no credit","code":402}}`
	for name, tt := range map[string]struct {
		api  API
		body string
	}{
		"after a comment":  {ChatCompletions, ": PROCESSING\n\n" + events(failure)},
		"after text":       {ChatCompletions, events(says("a"), failure, done)},
		"in a choice":      {ChatCompletions, events(`{"choices":[`+failure+`]}`, done)},
		"as the body":      {ChatCompletions, failure},
		"in a list":        {ChatCompletions, "[" + failure + "]"},
		"as a string":      {ChatCompletions, `{"error":"no credit"}`},
		"as a named event": {ChatCompletions, "event: error\ndata: no credit\n\n"},
		"response.failed":  {Responses, events(`{"type":"response.failed","response":{"status":"failed","error":{"code":"x","message":"no credit"}}}`)},
		"error event":      {Responses, events(`{"type":"error","code":"x","message":"no credit"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := serve(t, ok(tt.body)).provider(t, Options{API: tt.api}).Generate(t.Context(), ask(), nil)
			if e, isService := errors.AsType[*llm.Error](err); !isService || e.Message != "no credit" {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRepliesWithoutAnAnswer(t *testing.T) {
	for body, want := range map[string]string{"": "no answer", `{"choices":[]}`: "no answer", events(done): "no answer", "<html>": "check the base URL"} {
		_, err := serve(t, ok(body)).provider(t, Options{}).Generate(t.Context(), ask(), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
	}
}

func TestAnswerSizeLimit(t *testing.T) {
	body := wholeStreams["ordinary"]
	generate(t, serve(t, ok(body)).provider(t, Options{MaxAnswerBytes: len(body)}), ask())

	endless := func(w http.ResponseWriter, _ *http.Request) {
		for range 1 << 16 {
			if _, err := io.WriteString(w, strings.Repeat("data: ", 1<<10)); err != nil {
				return
			}
		}
	}
	_, err := serve(t, endless).provider(t, Options{MaxAnswerBytes: 1 << 16}).Generate(t.Context(), ask(), nil)
	if limit, isLimit := errors.AsType[*mcp.LimitError](err); !isLimit || limit.Max != 1<<16 {
		t.Errorf("got %v", err)
	}
}

func TestCancelClosesTheStream(t *testing.T) {
	closed := make(chan struct{})
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, events(says("a")))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(closed)
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := e.provider(t, Options{}).Generate(ctx, ask(), func(llm.Delta) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-closed
}

func TestStopSequences(t *testing.T) {
	for _, tt := range []struct {
		body, text string
		reason     llm.StopReason
	}{
		{events(says("one E"), says("N"), says("D two"), done), "one ", llm.StopSequence},
		{events(says("one E"), says("N"), done), "one EN", llm.StopEnd},
		{events(says("a5b\\nc"), done), "a", llm.StopSequence},
		{events(says("a"), `{"choices":[{"delta":{},"finish_reason":"stop","stop_reason":"END"}]}`, done), "a", llm.StopSequence},
	} {
		e, req := serve(t, ok(tt.body)), ask()
		req.Stop = []string{"\n", "END", "2", "3", "4", "5"}
		if resp := generate(t, e.provider(t, Options{}), req); resp.Message.Text() != tt.text || resp.StopReason != tt.reason {
			t.Errorf("%s: got %+v", tt.body, resp)
		}
		e.last().has(t, map[string]string{"stop": `["END","2","3","4"]`})
	}
}

func fragment(members, name, arguments string) string {
	function, _ := json.Marshal(map[string]string{"name": name, "arguments": arguments})
	return delta(`"tool_calls":[{` + strings.TrimPrefix(members+`,"function":`, ",") + string(function) + `}]`)
}

var assemblies = map[string][]string{
	"interleaved":   {fragment(`"index":0,"id":"1"`, "a", `{"x"`), fragment(`"index":1,"id":"2"`, "bc", ""), fragment(`"index":0`, "", `:1}`), fragment(`"index":1`, "", `{"y":2}`)},
	"from 1":        {fragment(`"index":1,"id":"1"`, "a", `{"x"`), fragment(`"index":1`, "", `:1}`), fragment(`"index":2,"id":"2"`, "bc", `{"y":2}`)},
	"no index":      {fragment(`"id":"1"`, "a", `{"x"`), fragment(`"id":"2"`, "bc", `{"y"`), fragment(``, "", `:2}`), fragment(`"id":"1"`, "", `:1}`)},
	"no id":         {fragment(`"index":0`, "a", `{"x":1}`), fragment(`"index":1`, "bc", `{"y":2}`)},
	"neither":       {fragment(``, "a", `{"x"`), fragment(``, "", `:1}`), fragment(``, "bc", `{"y":2}`)},
	"one index":     {fragment(`"index":0,"id":"1"`, "a", `{"x":1}`), fragment(`"index":0,"id":"2"`, "bc", `{"y":2}`)},
	"one id":        {fragment(`"index":0,"id":"1"`, "a", `{"x":1}`), fragment(`"index":1,"id":"1"`, "bc", `{"y":2}`)},
	"repeated name": {fragment(`"index":0,"id":"1"`, "a", `{"x"`), fragment(`"index":0,"id":"1"`, "a", `:1}`), fragment(`"index":1`, "bc", `{"y":2}`)},
	"split name":    {fragment(`"index":0`, "a", `{"x":1}`), fragment(`"index":1`, "b", ""), fragment(`"index":1`, "c", `{"y":2}`)},
	"placeholder":   {fragment(`"index":0`, "a", `{}`), fragment(`"index":0`, "", `{"x":1}`), fragment(`"index":1`, "bc", `{"y":2}`)},
	"objects":       {delta(`"tool_calls":[{"function":{"name":"a","arguments":{"x":1}}},{"function":{"name":"bc","arguments":{"y":2}}}]`)},
}

func TestToolCallsAreAssembledAndRunDespiteStop(t *testing.T) {
	for name, chunks := range assemblies {
		t.Run(name, func(t *testing.T) {
			req := ask()
			req.Tools = []llm.Tool{{Name: "a"}, {Name: "bc"}}
			resp := generate(t, serve(t, ok(events(chunks...)+events(finish("stop"), done))).provider(t, Options{}), req)
			calls := resp.Message.ToolCalls()
			if len(calls) != 2 || calls[0].Name+calls[0].Arguments != `a{"x":1}` || calls[1].Name+calls[1].Arguments != `bc{"y":2}` {
				t.Fatalf("got %+v", calls)
			}
			if calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID || resp.StopReason != llm.StopToolCalls {
				t.Errorf("got %+v, %s", calls, resp.StopReason)
			}
		})
	}
}

func TestOneToolTwiceWithoutIndexOrID(t *testing.T) {
	e := serve(t, ok(events(fragment(``, "a", `{"x":`), fragment(``, "a", `{}}`), fragment(``, "a", `{"x":2}`), done)))
	if calls := generate(t, e.provider(t, Options{}), ask()).Message.ToolCalls(); len(calls) != 2 || calls[0].Arguments != `{"x":{}}` {
		t.Errorf("got %+v", calls)
	}
}

func TestEmptyAndCutArguments(t *testing.T) {
	for _, tt := range []struct{ arguments, reason, want string }{
		{"", "tool_calls", "{}"},
		{`{"path":"/et`, "length", ""},
		{`{"path":"/et`, "tool_calls", ""},
		{"", "length", ""},
	} {
		e := serve(t, ok(events(fragment(`"id":"1"`, "a", tt.arguments), finish(tt.reason), done)))
		input, err := generate(t, e.provider(t, Options{}), ask()).Message.ToolCalls()[0].Input()
		if string(input) != tt.want || errors.Is(err, llm.ErrBadArguments) != (tt.want == "") {
			t.Errorf("%+v: got %s, %v", tt, input, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, body := range wholeStreams {
		f.Add(body, false)
	}
	for _, chunks := range assemblies {
		f.Add(events(chunks...)+events(done), false)
	}
	f.Add(reasoningStream, false)
	f.Add(responsesStream, true)
	f.Fuzz(func(t *testing.T, body string, responses bool) {
		opts := Options{Attempts: 1}
		if responses {
			opts.API = Responses
		}
		sent := 0
		p := inMemory(func(r *http.Request) *http.Response {
			if request, _ := io.ReadAll(r.Body); !json.Valid(request) {
				t.Fatalf("sent %s", request)
			}
			sent++
			return recorded(ok(body), r)
		}).provider(t, opts)
		req, streamed := ask(), ""
		req.Stop = []string{"STOP"}
		resp, err := p.Generate(t.Context(), req, func(d llm.Delta) { streamed += d.Text })
		if err != nil {
			return
		}
		if streamed != resp.Message.Text() || strings.Contains(streamed, "STOP") {
			t.Fatalf("streamed %q for %q", streamed, resp.Message.Text())
		}
		ids := map[string]bool{"": true}
		for _, call := range resp.Message.ToolCalls() {
			if ids[call.ID] {
				t.Fatalf("the id %q is empty or repeated", call.ID)
			}
			ids[call.ID] = true
		}
		// Whatever came can be saved and sent back.
		if _, err := p.Generate(t.Context(), ask(saved(t, resp.Message)), nil); sent != 2 {
			t.Fatal(err)
		}
	})
}
