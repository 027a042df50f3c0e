package llm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/mcp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEachRequestOfATurnBeginsWithTheOneBefore(t *testing.T) {
	const steps, mark = 20, `,"cache_control":{"type":"ephemeral"}`
	h := must(host.New(host.Options{}))
	defer h.Close()
	tools := must(h.Connect(t.Context(), nil))
	look := must(agent.Func("look", "Look around", func(context.Context, struct{}) ([]mcp.Content, error) {
		return []mcp.Content{mcp.Text("a <view>"), mcp.Image([]byte("png"), "image/png")}, nil
	}))
	eachAPI(t, func(t *testing.T, a api) {
		s := wiretest.Serve()
		for step := range steps - 1 {
			s.Replies = append(s.Replies, a.call(fmt.Sprint("functions.look:", step%3)))
		}
		s.Replies = append(s.Replies, a.hello)
		bot := must(agent.New(tools, agent.Options{Provider: a.provider(t, s, 1), System: "Be brief.", Tools: []agent.Tool{look}, Limits: agent.Limits{Steps: steps}}))
		if res, err := bot.Run(t.Context(), nil, llm.User("go"), nil); err != nil || res.Text != "hello" || len(s.Requests) != steps {
			t.Fatalf("got %+v, %v after %d requests", res, err, len(s.Requests))
		}
		var before []byte
		for step, r := range s.Requests {
			body := bytes.ReplaceAll(r.Body, []byte(mark), nil)
			if !bytes.HasPrefix(body, before) || bytes.Count(body, []byte("SIGNED")) != step || bytes.Count(body, []byte("cG5n")) != step {
				t.Fatalf("request %d is\n%s\nafter\n%s", step, body, before)
			}
			if marks := bytes.Count(r.Body, []byte(mark)); a.name == "anthropic" && marks != min(3+step, 4) {
				t.Errorf("request %d has %d cache marks", step, marks)
			}
			before = bytes.TrimSuffix(body, []byte("]}")) // these only close the history and the body
		}
	})
}

func TestAConversationChangesProvider(t *testing.T) {
	idMember := regexp.MustCompile(`"(?:id|call_id|tool_call_id|tool_use_id)":"([^"]*)"`)
	legal := map[string]string{"chat": `^.{1,40}$`, "responses": `^.{1,64}$`, "anthropic": `^[\w-]{1,64}$`, "gemini": `^[\w-]+$`}
	eachAPI(t, func(t *testing.T, from api) {
		req := wiretest.Ask()
		for _, id := range []string{"functions.look:0", strings.Repeat("x", 100), "call_0", "call_0"} {
			m := wiretest.Generate(t, from.provider(t, wiretest.Serve(from.call(id)), 1), req).Message
			req.Messages = append(req.Messages, m, wiretest.Replies(m, llm.Text("seen")))
		}
		original := must(json.Marshal(req))
		eachAPI(t, func(t *testing.T, to api) {
			s := wiretest.Serve(to.hello)
			wiretest.Generate(t, to.provider(t, s, 1), req)
			body := s.Last().Body
			if bytes.Contains(body, []byte("SIGNED")) != (from.name == to.name) {
				t.Errorf("reasoning in %s", body)
			}
			ids, seen := idMember.FindAllSubmatch(body, -1), map[string]bool{}
			for i := 0; i < len(ids); i += 2 {
				id := string(ids[i][1])
				if id != string(ids[i+1][1]) || !regexp.MustCompile(legal[to.name]).MatchString(id) || seen[id] && to.name != "chat" {
					t.Errorf("the id %q in %s", id, body)
				}
				seen[id] = true
			}
			if len(ids) != 8 || !bytes.Equal(original, must(json.Marshal(req))) {
				t.Errorf("%d ids were sent, or the request has changed", len(ids))
			}
		})
	})
}

func TestANamedWaitIsKept(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, tt := range []struct {
			first wiretest.Reply
			want  time.Duration
		}{
			{wiretest.Refuse(429, "Rate limit reached. Please try again in 11.054s. Visit us."), 11054 * time.Millisecond},
			{wiretest.Refuse(429, "Please retry after 20 seconds."), 20 * time.Second},
			{wiretest.Refuse(429, "You exceeded your current quota. Please retry in 0m3.5s."), 3500 * time.Millisecond},
			{wiretest.Events(`{"type":"error","error":{"code":"slow_down","message":"Try again in 1250ms."}}`), 1250 * time.Millisecond},
			{wiretest.Reply{Status: 429, Body: `[{"error":{"code":429,"message":"You exceeded your current quota.","details":[{},{"retryDelay":"17s"}]}}]`}, 17 * time.Second},
		} {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				wiretest.Generate(t, a.provider(t, wiretest.Serve(tt.first, a.hello), 2), wiretest.Ask())
				if waited := time.Since(start); waited != tt.want {
					t.Errorf("%s: waited %v", tt.first.Body, waited)
				}
			})
		}
	})
}

func TestProvidersSetTheKind(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for kind, tt := range map[llm.ErrorKind]struct {
			reply    wiretest.Reply
			requests int
			says     string
		}{
			llm.KindOverloaded:     {wiretest.Events(`{"type":"error","error":{"type":"overloaded_error"}}`), 3, "attempts"},
			llm.KindRateLimit:      {wiretest.Refuse(429, "Try again in 2 hours."), 1, "retry after 2h"},
			llm.KindQuota:          {wiretest.Refuse(429, "You have no credits left."), 1, "credits"},
			llm.KindTooLong:        {wiretest.Refuse(500, "over the context size"), 1, "context"},
			llm.KindAuthentication: {wiretest.Refuse(401, "bad key "+key), 1, "bad key [redacted]"},
			llm.KindUnknownModel:   {wiretest.Refuse(404, "The model does not exist"), 1, "Options.Model"},
		} {
			synctest.Test(t, func(t *testing.T) {
				s := wiretest.Serve(tt.reply)
				p := a.provider(t, s, 3)
				_, err := wiretest.Try(t, p, wiretest.Ask())
				e, _ := errors.AsType[*llm.Error](err)
				printed := fmt.Sprintf("%v %#v %+v %#v", err, e, p, p)
				if e == nil || e.Kind != kind || len(s.Requests) != tt.requests || !strings.Contains(printed, tt.says) || strings.Contains(printed, key) {
					t.Errorf("%s: got %s after %d requests", kind, printed, len(s.Requests))
				}
			})
		}
	})
}

func TestWhatCannotBeHonouredIsNamed(t *testing.T) {
	zip := llm.Message{Role: llm.RoleUser, Parts: []llm.Part{llm.Document([]byte("PK\x00"), "application/zip", "a.zip")}}
	latin1 := llm.Message{Role: llm.RoleUser, Parts: []llm.Part{llm.Document([]byte("caf\xe9"), "text/csv", "a.csv")}}
	eachAPI(t, func(t *testing.T, a api) {
		for name, tt := range map[string]struct {
			req     llm.Request
			refusal string
		}{
			"OutputSchema":        {llm.Request{OutputSchema: json.RawMessage(`{"type":"object"}`)}, "json_schema is not available"},
			"OutputSchema cannot": {llm.Request{OutputSchema: json.RawMessage(`{"type":`)}, "unsent"},
			`Effort "high"`:       {llm.Request{Effort: llm.EffortHigh}, "this model has no thinking"},
			"not text in UTF-8":   {llm.Request{Messages: []llm.Message{latin1}}, "unsent"},
			"application/zip":     {llm.Request{Messages: []llm.Message{zip}}, "Unsupported MIME type: application/zip"},
		} {
			_, err := wiretest.Try(t, a.provider(t, wiretest.Serve(wiretest.Refuse(400, tt.refusal)), 1), &tt.req)
			if llm.KindOf(err) != llm.KindUnsupportedInput || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestARefusedRequestIsNotSentAgainUnchanged(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s := wiretest.Serve(wiretest.Refuse(400, "invalid image"))
		if _, err := wiretest.Try(t, a.provider(t, s, 4), wiretest.Ask()); err == nil || len(s.Requests) != 1 {
			t.Errorf("got %v after %d requests", err, len(s.Requests))
		}
	})
}

func TestATextDocumentIsText(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, csv, calls := wiretest.Serve(a.hello), llm.Document([]byte("\uFEFFa,é"), "text/csv", "t.csv"), wiretest.Calls("1")
		wiretest.Generate(t, a.provider(t, s, 1), wiretest.Ask(calls, wiretest.Replies(calls, csv), llm.Message{Role: llm.RoleUser, Parts: []llm.Part{csv}}))
		if body := s.Last().Body; bytes.Count(body, []byte(`<document name=\"t.csv\" type=\"text/csv\">\na,é\n</document>`)) != 2 {
			t.Errorf("sent %s", body)
		}
	})
}

func TestVendorFields(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, req := wiretest.Serve(a.hello), wiretest.Ask()
		req.Tools, req.Temperature = []llm.Tool{{Name: "look"}}, new(0.5)
		req.VendorFields = map[string]json.RawMessage{
			a.vendor: json.RawMessage(`{"seed": 9007199254740993, "temperature": null, "tools": [{"own": 1}], "generationConfig": {"topK": 3}}`),
			"other":  json.RawMessage(`{"foreign": 1}`),
		}
		p := a.provider(t, s, 1)
		wiretest.Generate(t, p, req)
		s.Last().Has(t, map[string]string{"foreign": "", "temperature": "", "generationConfig.topK": "3"})
		if a.name == "gemini" {
			s.Last().Has(t, map[string]string{"generationConfig.temperature": "0.5"})
		}
		if body := s.Last().Body; !regexp.MustCompile(`9007199254740993.*"look".*,{"own": 1}\].*"hi"`).Match(body) {
			t.Errorf("sent %s", body)
		}
		req.VendorFields[a.vendor] = json.RawMessage(`[1`)
		if _, err := wiretest.Try(t, p, req); err == nil || !strings.Contains(err.Error(), "VendorFields") {
			t.Errorf("got %v", err)
		}
	})
}

func TestToolsAreRepairedOrReported(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, req := wiretest.Serve(a.hello), wiretest.Ask()
		req.Tools = []llm.Tool{
			{Name: "z.z", InputSchema: json.RawMessage(`{"oneOf":[{"properties":{"list":{"type":"array"}}}]}`)},
			{Name: "bad", InputSchema: json.RawMessage(`{"type":"string"}`)}, {Name: "first"},
		}
		resp := wiretest.Generate(t, a.provider(t, s, 1), req)
		body := s.Last().Body
		if len(resp.Omitted) != 1 || !regexp.MustCompile(`"first".*"z_z_\w+".*"list":{"type":"array","items"`).Match(body) || bytes.Contains(body, []byte("oneOf")) {
			t.Errorf("left out %v, and sent %s", resp.Omitted, body)
		}
	})
}

func TestAToolThatCannotBeForcedIsAskedFor(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		if a.name == "gemini" {
			return // all its models can be forced
		}
		s := wiretest.Serve(wiretest.Refuse(400, `tool_choice: type "tool" and "any" are not supported for this model.`), a.call("1"))
		p := a.provider(t, s, 1)
		for choice, words := range map[llm.ToolChoice]string{
			{Name: "look"}: "calling the tool look", {Mode: llm.ToolsRequired}: "calling one of your tools",
		} {
			req := wiretest.Ask()
			req.Tools, req.ToolChoice = []llm.Tool{{Name: "look"}}, choice
			wiretest.Generate(t, p, req)
			if s.Last().Has(t, map[string]string{"tool_choice": ""}); !bytes.Contains(s.Last().Body, []byte(words)) || req.ToolChoice != choice || len(req.Messages) != 1 {
				t.Errorf("for %+v it sent %s", req, s.Last().Body)
			}
		}
		if len(s.Requests) != 3 {
			t.Errorf("%d requests were sent", len(s.Requests))
		}
	})
}

func TestMediaGoesByItsBytes(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s := wiretest.Serve(a.hello)
		send := func(parts ...llm.Part) error {
			_, err := wiretest.Try(t, a.provider(t, s, 1), wiretest.Ask(llm.Message{Role: llm.RoleUser, Parts: parts}))
			return err
		}
		err := send(llm.Image([]byte("\xff\xd8\xff\xe0"), "image/png"), llm.Document([]byte("%PDF-1.7"), "application/octet-stream", "a"))
		if err != nil || !regexp.MustCompile(`image/jpeg.*application/pdf`).Match(s.Last().Body) {
			t.Errorf("got %v after %q", err, s.Requests)
		}
		if err := send(llm.Image(nil, "image/png")); llm.KindOf(err) != llm.KindUnsupportedInput || !strings.Contains(err.Error(), "empty") {
			t.Errorf("got %v", err)
		}
	})
}

type brokenOnce struct {
	err  error
	then http.RoundTripper
}

func (b *brokenOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := b.err; err != nil {
		b.err = nil
		return nil, err
	}
	return b.then.RoundTrip(r)
}

func TestALostConnectionIsRetried(t *testing.T) {
	for text, retried := range map[string]bool{
		"http2: server sent GOAWAY and closed the connection; LastStreamID=1": true,
		"http2: client connection lost":                                       true,
		"stream error: stream ID 3; INTERNAL_ERROR; received from peer":       true,
		"http: server closed idle connection":                                 true,
		"x509: certificate signed by unknown authority":                       false,
	} {
		synctest.Test(t, func(t *testing.T) {
			client := &http.Client{Transport: &brokenOnce{errors.New(text), wiretest.Serve(apis[0].hello)}}
			p := must(openai.New(openai.Options{BaseURL: wiretest.URL, HTTPClient: client}))
			if _, err := wiretest.Try(t, p, wiretest.Ask()); (err == nil) != retried {
				t.Errorf("%s: got %v", text, err)
			}
		})
	}
}

func FuzzRefusal(f *testing.F) {
	f.Add(uint8(29), `[{"error":{"code":429,"message":"Try again in 6m11.5s, `+key+`","details":[{"retryDelay":"17s"}]}}]`)
	f.Add(uint8(0), "<html>invalid image: thinking signature, retry after 99999999999 hours")
	f.Fuzz(func(t *testing.T, status uint8, body string) {
		for _, a := range apis {
			s := wiretest.Serve(wiretest.Reply{Status: 400 + int(status%200), Body: body})
			_, err := wiretest.Try(t, a.provider(t, s, 1), wiretest.Ask())
			e, ok := errors.AsType[*llm.Error](err)
			if !ok || e.RetryAfter < 0 || len(err.Error()) > 3000 || strings.Contains(err.Error(), key) || len(s.Requests) > 2 {
				t.Errorf("%s: got %v after %d requests", a.name, err, len(s.Requests))
			}
		}
	})
}
