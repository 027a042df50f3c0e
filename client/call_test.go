package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

func TestOutcomes(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, srv := oneTool(t, version, client.Options{}, mcptest.Respond("hi", errors.New("no such city"), mcp.Errorf(-5, "broken"), nil))
		want(t, c.Call(t.Context(), "t", nil), client.OK, "hi")
		if params := srv.Received(mcp.MethodCallTool)[0].Params; !strings.Contains(string(params), `"arguments":{}`) {
			t.Errorf("sent %s", params)
		}
		r := c.Call(t.Context(), "t", nil)
		if want(t, r, client.ToolError, "no such city"); !errors.Is(r.Err, client.ErrToolFailed) {
			t.Error(r.Err)
		}
		r = c.Call(t.Context(), "t", nil)
		if want(t, r, client.ProtocolError, "broken"); !errors.Is(r.Err, &mcp.Error{Code: -5}) || !r.MayHaveRun {
			t.Error(r)
		}
		r = c.Call(t.Context(), "missing", nil)
		if want(t, r, client.ProtocolError, "missing"); !errors.Is(r.Err, client.ErrUnknownTool) || r.MayHaveRun {
			t.Error(r)
		}

		h := c.Start(t.Context(), "t", nil)
		synctest.Wait()
		h.Cancel("changed my mind")
		want(t, h.Wait(t.Context()), client.Canceled, "changed my mind")
		want(t, h.Wait(t.Context()), client.Canceled, "changed my mind")
		synctest.Wait()
		if got := srv.Received(mcp.NotifyCancelled); len(got) != 1 || !strings.Contains(string(got[0].Params), "changed my mind") {
			t.Errorf("the server was told %s", got)
		}

		for outcome, end := range map[client.Outcome]func() (context.Context, context.CancelFunc){
			client.ProtocolError: func() (context.Context, context.CancelFunc) { return context.WithTimeout(t.Context(), time.Second) },
			client.Canceled: func() (context.Context, context.CancelFunc) {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				return ctx, cancel
			},
		} {
			ctx, cancel := end()
			want(t, c.Start(t.Context(), "t", nil).Wait(ctx), outcome, "context")
			cancel()
		}

		h = c.Start(t.Context(), "t", nil)
		synctest.Wait()
		c.Close()
		want(t, h.Wait(t.Context()), client.Canceled, "closed")
		if r := c.Call(t.Context(), "ok", nil); !errors.Is(r.Err, client.ErrClosed) || r.MayHaveRun {
			t.Error(r)
		}
	})
}

func TestChecks(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		const needsN = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
		echo := func(_ context.Context, x exchange) any {
			return mcp.CallToolResult{StructuredContent: x.Param("arguments")}
		}
		srv := &mcptest.Server{Protocol: version, Tools: scripts{"in": echo, "out": echo, "odd": echo}, Definitions: []mcp.Tool{
			{Name: "in", InputSchema: raw(needsN)},
			{Name: "out", OutputSchema: raw(needsN)},
			{Name: "odd", InputSchema: raw(`{"type":"object","$ref":"#/nowhere"}`)},
		}}
		var opts client.Options
		events := record(&opts)
		c := connect(t, srv, opts)

		r := c.Call(t.Context(), "in", map[string]string{"n": "x"})
		want(t, r, client.ToolError, "/n")
		if e, _ := errors.AsType[*mcp.ValidationError](r.Err); e == nil || e.Violations[0].Keyword != "type" || r.MayHaveRun {
			t.Error(r)
		}
		want(t, c.Call(t.Context(), "in", []int{1}), client.ToolError, "object")
		if sent := srv.Received(mcp.MethodCallTool); len(sent) != 0 {
			t.Errorf("sent %s", sent)
		}
		want(t, c.Call(t.Context(), "in", nil, client.WithoutChecks()), client.OK, "{}")

		r = c.Call(t.Context(), "out", raw("{\n\"n\": 9007199254740993}"))
		var out struct{ N int64 }
		if want(t, r, client.OK, "9007199254740993"); r.Decode(&out) != nil || out.N != 9007199254740993 {
			t.Errorf("decoded %v", out)
		}
		want(t, c.Call(t.Context(), "out", nil), client.ProtocolError, "output schema")

		want(t, c.Call(t.Context(), "odd", nil), client.OK, "{}")
		if e := <-events; e.Kind != client.Problem || !strings.Contains(e.Err.Error(), `"odd"`) {
			t.Error(e)
		}
	})
}

func TestProgressAndClocks(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{}, func(ctx context.Context, x exchange) any {
			if x.Param("arguments", "forever") != nil {
				for n := 0.0; ctx.Err() == nil; n++ {
					x.Progress(n)
					select {
					case <-time.After(50 * time.Second):
					case <-ctx.Done():
					}
				}
			}
			if x.Param("arguments", "silent") != nil || ctx.Err() != nil {
				return nil
			}
			for _, n := range []float64{0, 2, 1, 2, 3} {
				x.Progress(n)
			}
			x.Notify(mcp.NotifyProgress, `{"progressToken":"other","progress":9}`)
			x.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}`, x.ID))
			x.Progress(4)
			return nil
		})
		var seen []float64
		want(t, c.Call(t.Context(), "t", nil, client.WithProgress(func(p mcp.Progress) { seen = append(seen, p.Progress) })), client.OK, "")
		if !slices.Equal(seen, []float64{0, 2, 3}) {
			t.Errorf("progress: %v", seen)
		}
		want(t, c.Call(t.Context(), "t", nil, client.WithProgress(func(mcp.Progress) { panic("oops") })), client.ProtocolError, "oops")

		for _, test := range []struct {
			args, limit string
			opt         client.CallOption
			after       time.Duration
		}{
			{`{"silent":1}`, "without progress", nil, time.Minute},
			{`{"forever":1}`, "in all", nil, 10 * time.Minute},
			{`{"silent":1}`, "in all", client.WithTimeout(time.Hour), time.Hour},
			{`{"forever":1}`, "without progress", client.WithIdleTimeout(time.Second), time.Second},
		} {
			began := time.Now()
			r := c.Call(t.Context(), "t", test.args, test.opt)
			want(t, r, client.ProtocolError, test.limit)
			if wantLimit(t, r.Err, test.limit); time.Since(began) != test.after || !errors.Is(r.Err, context.DeadlineExceeded) {
				t.Errorf("%s: after %v: %v", test.args, time.Since(began), r.Err)
			}
		}
	})
}

func TestCallsWaitTheirTurn(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, srv := oneTool(t, version, client.Options{}, mcptest.Hang)
		var handles []*client.Handle
		for range 1024 {
			handles = append(handles, c.Start(t.Context(), "t", nil))
		}
		synctest.Wait()
		next, impatient := c.Start(t.Context(), "ok", nil), c.Start(t.Context(), "ok", nil)
		synctest.Wait()
		impatient.Cancel("")
		if r := impatient.Wait(t.Context()); r.MayHaveRun || len(srv.Received(mcp.MethodCallTool)) != 1024 {
			t.Errorf("%+v, with %d calls sent", r, len(srv.Received(mcp.MethodCallTool)))
		}
		handles[0].Cancel("")
		want(t, next.Wait(t.Context()), client.OK, "fine")
	})
}

func TestBadMessagesEndTheirCallOnly(t *testing.T) {
	big, deep := strings.Repeat("x", 200_000), strings.Repeat("[", 600)+strings.Repeat("]", 600)
	for name, test := range map[string]struct{ frame, cause string }{
		"cut":            {`{"jsonrpc":"2.0","id":ID,"result":{"content":[`, "invalid JSON"},
		"id last":        {`{"result":{"content":oops},"jsonrpc":"2.0","id":ID}`, "invalid JSON"},
		"two ids":        {`{"jsonrpc":"2.0","id":ID,"id":0,"result":{}}`, "twice"},
		"no result":      {`{"jsonrpc":"2.0","id":ID}`, "no method, result or error"},
		"null result":    {`{"jsonrpc":"2.0","id":ID,"result":null}`, "malformed"},
		"wrong shape":    {`{"jsonrpc":"2.0","id":ID,"result":{"content":7}}`, "malformed"},
		"odd error":      {`{"jsonrpc":"2.0","id":ID,"error":"it broke"}`, "it broke"},
		"deep":           {`{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":` + deep + `}}`, "nesting"},
		"large":          {`{"jsonrpc":"2.0","id":ID,"result":{"x":"` + big + `"}}`, "message size"},
		"large, id last": {`{"result":{"x":"` + big + `"},"jsonrpc":"2.0","id":ID}`, "message size"},
	} {
		t.Run(name, func(t *testing.T) {
			inEras(t, func(t *testing.T, version string) {
				c, _ := oneTool(t, version, client.Options{Limits: client.Limits{MessageBytes: 100_000}}, func(_ context.Context, x exchange) any {
					if x.Param("arguments", "slow") != nil {
						time.Sleep(30 * time.Second)
						return "slow"
					}
					x.Send(strings.Replace(test.frame, "ID", string(x.ID), 1))
					return nil
				})
				bystander, began := c.Start(t.Context(), "t", `{"slow":1}`), time.Now()
				if want(t, c.Call(t.Context(), "t", nil), client.ProtocolError, test.cause); time.Since(began) > 0 {
					t.Errorf("it took %v", time.Since(began))
				}
				want(t, bystander.Wait(t.Context()), client.OK, "slow")
			})
		})
	}
}

func TestLostMessageWithoutID(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{}, func(_ context.Context, x exchange) any {
			x.Send(`{"jsonrpc":"2.0","resu`)
			return nil
		})
		began := time.Now()
		if want(t, c.Call(t.Context(), "t", nil), client.ProtocolError, "unreadable"); time.Since(began) > time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
		want(t, c.Call(t.Context(), "ok", nil), client.OK, "fine")
	})
}

func TestAnswersThatShareTheirLine(t *testing.T) {
	const answer = `{"result":{"content":[null,{"type":"text","text":"done"}]},"jsonrpc":"2.0","id":ID}`
	for name, test := range map[string]struct {
		lines   []string
		outcome client.Outcome
		text    string
	}{
		"a byte order mark": {[]string{"\ufeff" + answer}, client.OK, "done"},
		"a log of it":       {[]string{"sending " + answer, answer}, client.OK, "done"},
		"a progress bar":    {[]string{`50%\r{"n":1} 100%` + answer}, client.ProtocolError, "other output"},
		"another message":   {[]string{`{"jsonrpc":"2.0","method":"x/y","params":{"id":1}}` + answer}, client.ProtocolError, "other output"},
	} {
		t.Run(name, func(t *testing.T) {
			inEras(t, func(t *testing.T, version string) {
				c, _ := oneTool(t, version, client.Options{}, func(_ context.Context, x exchange) any {
					for _, line := range test.lines {
						x.Send(strings.Replace(line, "ID", string(x.ID), 1))
					}
					return nil
				})
				began := time.Now()
				r := c.Call(t.Context(), "t", nil)
				if want(t, r, test.outcome, test.text); time.Since(began) > time.Second || !r.MayHaveRun {
					t.Errorf("got %+v after %v", r, time.Since(began))
				}
				if _, err := json.Marshal(r.Value); err != nil {
					t.Errorf("the result cannot be passed on: %v", err)
				}
			})
		})
	}
}

func TestNoiseIsSkipped(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{}, func(_ context.Context, x exchange) any {
			for _, noise := range []string{
				"Listening...", "", "[INFO] up", "[]", "42", "{'jsonrpc': 1}", `{"level":"info","id":ID}`, `{"error":"disk","id":ID}`,
				`{"method":"GET","id":ID}`, `{"jsonrpc":"2.0","id":99999,"result":{}}`, `sent {"jsonrpc":"2.0","id":ID}`,
			} {
				x.Send(strings.Replace(noise, "ID", string(x.ID), 1))
			}
			time.Sleep(30 * time.Second)
			return raw(`{"content":[{"type":"hologram"},{"type":"text","text":"done"}]}`)
		})
		r := c.Call(t.Context(), "t", nil)
		if want(t, r, client.OK, "done"); r.Value.Content[0].Type != "hologram" {
			t.Error(r.Value)
		}
	})
}

func TestOversizedRequestIsNotSent(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{Limits: client.Limits{MessageBytes: 10_000}}, mcptest.Hang)
		want(t, c.Call(t.Context(), "ok", map[string]string{"x": strings.Repeat("x", 9_000)}), client.OK, "fine")
		r := c.Call(t.Context(), "ok", map[string]string{"x": strings.Repeat("x", 1_000_000)})
		if wantLimit(t, r.Err, "message size"); r.MayHaveRun {
			t.Error("it may have run")
		}
	})
}
