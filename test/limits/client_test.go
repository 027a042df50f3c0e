package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

const question = `{"method":"elicitation/create","params":{"message":"?","requestedSchema":{"type":"object","properties":{}}}}`

// asking is a tool that asks so many questions in each of so many rounds.
func asking(rounds, questions int) mcptest.Script {
	ask := json.RawMessage(`{"resultType":"input_required","inputRequests":{` + series(`"q%d":`+question, questions) + `}}`)
	return mcptest.Respond(ask, append(slices.Repeat([]any{ask}, rounds-1), "done")...)
}

func TestClientDefaults(t *testing.T) {
	call := func(t *testing.T, tool mcptest.Script, thinking int) error {
		person := elicitation.Handler{Form: func(ctx context.Context, _ *elicitation.Form) (elicitation.Answer, error) {
			await(ctx, thinking)
			return elicitation.Answer{Action: elicitation.Accept}, ctx.Err()
		}}
		return connect(t, scripted(stateless, tool), host.Options{Handlers: client.Handlers{Elicitation: person}}).Call(t.Context(), "s:t", nil).Err
	}
	listing := func(t *testing.T, page mcptest.Script) error {
		srv := &mcptest.Server{Methods: map[string]mcptest.Script{mcp.MethodListTools: page}}
		status := connect(t, host.Server{InProcess: srv}, host.Options{}).Status()[0]
		return errors.Join(append(status.Problems, status.Err)...)
	}
	try(t,
		trial{"JSON nesting", 512, 512, 1_000_000, func(t *testing.T, n int) error {
			return call(t, func(_ context.Context, x *mcptest.Exchange) any {
				x.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[],"structuredContent":%s}}`, x.ID, nested(n-2)))
				return nil
			}, 0)
		}},
		trial{"pages in a listing", 1000, 1000, 1_000_000, func(t *testing.T, n int) error {
			return listing(t, func(_ context.Context, x *mcptest.Exchange) any {
				page, _ := strconv.Atoi(strings.Trim(string(x.Param("cursor")), `"`))
				if page+1 == n {
					return json.RawMessage(`{"tools":[]}`)
				}
				return json.RawMessage(fmt.Sprintf(`{"tools":[],"nextCursor":"%d"}`, page+1))
			})
		}},
		trial{"input_required rounds", 16, 16, 10_000, func(t *testing.T, n int) error { return call(t, asking(n, 1), 0) }},
		trial{"requests for input", 256, 256, 10_000, func(t *testing.T, n int) error { return call(t, asking(1, n), 0) }},
		trial{"waiting for a person", 600_000, 599, 86_400, func(t *testing.T, n int) error { return call(t, asking(1, 1), n) }},
		trial{"a call without progress", 60_000, 59, 86_400, func(t *testing.T, n int) error {
			return call(t, func(ctx context.Context, _ *mcptest.Exchange) any { await(ctx, n); return "done" }, 0)
		}},
		trial{"a call in all", 600_000, 599, 86_400, func(t *testing.T, n int) error {
			return call(t, func(ctx context.Context, x *mcptest.Exchange) any {
				for i := 1; i <= n && await(ctx, 1); i++ {
					x.Progress(float64(i))
				}
				return "done"
			}, 0)
		}},
		trial{"server start", 60_000, 59, 86_400, func(t *testing.T, n int) error {
			slow := func(ctx context.Context, _ *mcptest.Exchange) any {
				await(ctx, n)
				return mcp.DiscoverResult{SupportedVersions: []string{stateless}}
			}
			srv := &mcptest.Server{Methods: map[string]mcptest.Script{mcp.MethodDiscover: slow, mcp.MethodInitialize: mcptest.Hang}}
			return connect(t, host.Server{InProcess: srv}, host.Options{}).Status()[0].Err
		}},
		trial{"a server's open requests", 1024, 1024, 4000, func(t *testing.T, n int) error {
			refusals := make(chan error, n)
			s := connect(t, scripted(handshake, func(ctx context.Context, x *mcptest.Exchange) any {
				for range n {
					go func() {
						_, err := x.Ask(ctx, mcp.MethodElicit, `{"message":"?","requestedSchema":{"type":"object","properties":{}}}`)
						refusals <- err
					}()
				}
				await(ctx, 5)
				return "done"
			}), host.Options{Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: func(ctx context.Context, _ *elicitation.Form) (elicitation.Answer, error) {
				await(ctx, 1)
				return elicitation.Answer{Action: elicitation.Decline}, nil
			}}}})
			wantOK(t, s.Call(t.Context(), "s:t", nil))
			return limitIn(<-refusals)
		}},
	)
}

func TestCallsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	for _, calls := range []int{1024, 5000} {
		synctest.Test(t, func(t *testing.T) {
			var arrived atomic.Int64
			s := connect(t, scripted(stateless, func(ctx context.Context, _ *mcptest.Exchange) any {
				arrived.Add(1)
				await(ctx, 1)
				return "done"
			}), host.Options{})
			var handles []*client.Handle
			for range calls {
				handles = append(handles, s.Start(t.Context(), "s:t", nil))
			}
			if synctest.Wait(); arrived.Load() != 1024 {
				t.Errorf("%d of %d calls are in flight", arrived.Load(), calls)
			}
			for _, r := range session.Completed(t.Context(), handles...) {
				wantOK(t, r)
			}
		})
	}
}

func TestQueuesLoseNothingUpToTheirLimits(t *testing.T) {
	const news = `{"jsonrpc":"2.0","method":"notifications/news"}`
	sending := func(n int, send func(x *mcptest.Exchange, i int)) host.Server {
		return scripted(handshake, func(_ context.Context, x *mcptest.Exchange) any {
			for i := range n {
				send(x, i+1)
			}
			return "done"
		})
	}
	onFakeClock(t, "progress", func(t *testing.T) {
		got := 0
		s := connect(t, sending(256, func(x *mcptest.Exchange, i int) { x.Progress(float64(i)) }), host.Options{})
		wantOK(t, s.Call(t.Context(), "s:t", nil, client.WithProgress(func(mcp.Progress) { got++; time.Sleep(time.Millisecond) })))
		if got != 256 {
			t.Errorf("got %d", got)
		}
	})
	onFakeClock(t, "OnEvent", func(t *testing.T) {
		var got atomic.Int64
		slow := func(e client.Event) {
			if time.Sleep(time.Millisecond); e.Kind == client.Notification {
				got.Add(1)
			}
		}
		srv := sending(4096, func(x *mcptest.Exchange, _ int) { x.Send(news) }).InProcess
		c := must(client.Connect(t.Context(), client.Endpoint{InProcess: srv}, &client.Options{OnEvent: slow}))
		defer c.Close()
		wantOK(t, c.Call(t.Context(), "t", nil))
		if time.Sleep(time.Minute); got.Load() != 4096 {
			t.Errorf("got %d", got.Load())
		}
	})
	onFakeClock(t, "a Session's events", func(t *testing.T) {
		s := connect(t, sending(256, func(x *mcptest.Exchange, _ int) { x.Send(news) }), host.Options{})
		events := s.Events(t.Context())
		wantOK(t, s.Call(t.Context(), "s:t", nil))
		synctest.Wait()
		for range 256 {
			if e := <-events; e.Kind != session.Notification {
				t.Fatalf("got %+v", e)
			}
		}
	})
}

func TestATimeoutCoversAllOfItsCall(t *testing.T) {
	timesOut := func(t *testing.T, c *client.Client, mayHaveRun bool) {
		began := time.Now()
		r := c.Call(t.Context(), "t", nil, client.WithTimeout(10*time.Second))
		if wantLimit(t, r.Err, "a call in all", 10_000); time.Since(began) != 10*time.Second || r.MayHaveRun != mayHaveRun {
			t.Errorf("after %s: %+v", time.Since(began), r)
		}
	}
	open := func(t *testing.T, pages int) *client.Client {
		var listed int
		srv := &mcptest.Server{Tools: map[string]mcptest.Script{"t": mcptest.Hang}, Methods: map[string]mcptest.Script{
			mcp.MethodListTools: func(ctx context.Context, _ *mcptest.Exchange) any {
				cursor := "null"
				if listed++; listed < pages {
					cursor = fmt.Sprintf(`"%d"`, listed)
				}
				await(ctx, 3)
				return json.RawMessage(`{"tools":[{"name":"t","inputSchema":{"type":"object"}}],"nextCursor":` + cursor + `}`)
			},
		}}
		c := must(client.Connect(t.Context(), client.Endpoint{InProcess: srv}, &client.Options{Limits: client.Limits{InFlight: 1}}))
		t.Cleanup(func() { c.Close() })
		return c
	}
	onFakeClock(t, "a listing first", func(t *testing.T) { timesOut(t, open(t, 2), true) })
	onFakeClock(t, "a listing that takes too long", func(t *testing.T) { timesOut(t, open(t, 100), false) })
	for name, ahead := range map[string]time.Duration{"a turn": 8 * time.Second, "a turn that does not come": time.Hour} {
		onFakeClock(t, name, func(t *testing.T) {
			c := open(t, 1)
			c.Start(t.Context(), "t", nil, client.WithTimeout(ahead))
			time.Sleep(4 * time.Second)
			timesOut(t, c, ahead < time.Hour)
		})
	}
}

func TestPauseBetweenPolls(t *testing.T) {
	for asked, want := range map[int]time.Duration{0: 500, 1: 10, 11: 11, 59_000: 59_000, 1 << 30: 60_000} {
		synctest.Test(t, func(t *testing.T) {
			task := fmt.Sprintf(`"taskId":"1","pollIntervalMs":%d`, asked)
			srv := &mcptest.Server{
				Tools: map[string]mcptest.Script{"t": mcptest.Respond(json.RawMessage(`{"resultType":"task","status":"working",` + task + `}`))},
				Methods: map[string]mcptest.Script{
					mcp.MethodGetTask: mcptest.Respond(json.RawMessage(`{"status":"completed","result":{"content":[]},` + task + `}`)),
				},
			}
			began := time.Now()
			wantOK(t, connect(t, host.Server{InProcess: srv}, host.Options{}).Call(t.Context(), "s:t", nil, client.WithTimeout(time.Hour)))
			if took := time.Since(began); took != want*time.Millisecond {
				t.Errorf("asked for %d ms, it polled after %s", asked, took)
			}
		})
	}
}

func TestSizeOfTheCache(t *testing.T) {
	for resources, wantReads := range map[int]int{15: 15, 40: 41} {
		srv := &mcptest.Server{Methods: map[string]mcptest.Script{
			mcp.MethodReadResource: mcptest.Respond(json.RawMessage(`{"ttlMs":3600000,"contents":[{"uri":"a:b","text":"` + text(mib) + `"}]}`)),
		}}
		c := must(client.Connect(t.Context(), client.Endpoint{InProcess: srv}, nil))
		for i := range resources + 1 {
			must(c.ReadResource(t.Context(), fmt.Sprint("a:", i%resources)))
		}
		if c.Close(); len(srv.Received(mcp.MethodReadResource)) != wantReads {
			t.Errorf("%d resources of 1 MiB, and the first again, took %d requests", resources, len(srv.Received(mcp.MethodReadResource)))
		}
	}
}
