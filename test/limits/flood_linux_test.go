//go:build capped && !race

package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// floodBudget is less than a flood of large messages would cost if it were kept.
const floodBudget = 300 * mib

// flooding returns a tool that sends count messages, made of a number and a text
// of the given size, and then calls sent and answers.
func flooding(count, size int, message func(x *mcptest.Exchange, i int, text string) string, sent func()) host.Server {
	return scripted(handshake, func(_ context.Context, x *mcptest.Exchange) any {
		padding := text(size)
		for i := range count {
			x.Send(message(x, i+1, padding))
		}
		sent()
		return "done"
	})
}

// floods tries many small messages, and few large ones, on a fake clock.
func floods(t *testing.T, name string, budget int, test func(t *testing.T, count, size int)) {
	for kind, flood := range map[string][2]int{"many": {10_000, 10}, "large": {160, 2 * mib}} {
		capped(t, name+", "+kind, budget, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, flood[0], flood[1]) })
		})
	}
}

func notice(_ *mcptest.Exchange, _ int, text string) string {
	return `{"jsonrpc":"2.0","method":"notifications/news","params":{"text":"` + text + `"}}`
}

func TestCappedFloodsAtAClient(t *testing.T) {
	floods(t, "notifications for a stuck OnEvent", floodBudget, func(t *testing.T, count, size int) {
		stuck, dropped := make(chan struct{}), make(chan error, 1)
		onEvent := func(e client.Event) {
			if <-stuck; e.Kind == client.Problem && len(dropped) == 0 {
				dropped <- e.Err
			}
		}
		c := must(client.Connect(t.Context(), client.Endpoint{InProcess: flooding(count, size, notice, func() {}).InProcess}, &client.Options{OnEvent: onEvent}))
		defer c.Close()
		wantOK(t, c.Call(t.Context(), "t", nil))
		close(stuck)
		if size > mib {
			wantLimit(t, <-dropped, "waiting events in bytes", 16*mib)
		} else {
			wantLimit(t, <-dropped, "waiting events", 4096)
		}
	})

	floods(t, "notifications for a stuck consumer of a Session", floodBudget, func(t *testing.T, count, size int) {
		paced := func(x *mcptest.Exchange, i int, text string) string {
			time.Sleep(time.Microsecond) // so that the client drops none itself
			return notice(x, i, text)
		}
		s := connect(t, flooding(count, size, paced, func() {}), host.Options{})
		events := s.Events(t.Context())
		wantOK(t, s.Call(t.Context(), "s:t", nil))
		for e := range events {
			if e.Kind == session.EventsLost {
				if size > mib {
					wantLimit(t, e.Err, "bytes of events", 16*mib)
				} else {
					wantLimit(t, e.Err, "events that a consumer may fall behind", 256)
				}
				break
			}
		}
	})

	floods(t, "progress for a stuck callback", floodBudget, func(t *testing.T, count, size int) {
		stuck, last := make(chan struct{}), 0.0
		s := connect(t, flooding(count, size, func(x *mcptest.Exchange, i int, text string) string {
			return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"message":"%s"}}`, x.Param("_meta", "progressToken"), i, text)
		}, func() { time.Sleep(time.Second); close(stuck) }), host.Options{})
		wantOK(t, s.Call(t.Context(), "s:t", nil, client.WithProgress(func(p mcp.Progress) { <-stuck; last = p.Progress })))
		if last != float64(count) {
			t.Errorf("the last progress was %v of %d", last, count)
		}
	})

	floods(t, "requests for a person who is away", 2*floodBudget, func(t *testing.T, count, size int) {
		var open atomic.Int64
		away := func(ctx context.Context, _ *elicitation.Form) (elicitation.Answer, error) {
			open.Add(1)
			<-ctx.Done()
			return elicitation.Answer{}, ctx.Err()
		}
		s := connect(t, flooding(count, size, func(_ *mcptest.Exchange, i int, text string) string {
			return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":{"requestedSchema":{"type":"object","properties":{}},"message":"%s"}}`, i, text)
		}, func() {}), host.Options{Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: away}}})
		wantOK(t, s.Call(t.Context(), "s:t", nil))
		synctest.Wait()
		if want := min(1024, messageLimit/(size+100)); open.Load() != int64(want) {
			t.Errorf("%d questions are open, want %d", open.Load(), want)
		}
	})

	capped(t, "a server that stops reading", floodBudget, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			deaf := mcptest.Faults{ToServer: mcptest.Rates{mcptest.FaultStall: 1}, Methods: []string{mcp.MethodCallTool}, Stall: 24 * time.Hour}
			c := must(client.Connect(t.Context(), client.Endpoint{InProcess: deaf.Stream(scripted(stateless, mcptest.Hang).InProcess)}, nil))
			defer c.Close()
			args, left := json.RawMessage(`{"text":"`+text(mib)+`"}`), 0
			for range 320 {
				r := c.Call(t.Context(), "t", args)
				if wantLimit(t, r.Err, "a call without progress", 60_000); r.MayHaveRun {
					left++
				}
			}
			if left != 5 {
				t.Errorf("%d calls of 1 MiB may have left, want the one that was read and four more", left)
			}
		})
	})
}

func TestCappedEndlessAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		size, budget int
		limit        string
		most         int64
	}{"small": {1, floodBudget, "pages in a listing", 1000}, "large": {mib, 750 * mib, "listing size", 4 * messageLimit}} {
		capped(t, name+" pages", c.budget, func(t *testing.T) {
			srv, page := &mcptest.Server{}, 0
			srv.Methods = map[string]mcptest.Script{mcp.MethodListTools: func(context.Context, *mcptest.Exchange) any {
				page++
				return json.RawMessage(fmt.Sprintf(`{"nextCursor":"%d","tools":[{"name":"t%[1]d","inputSchema":{"type":"object"},"description":"%s"}]}`, page, text(c.size)))
			}}
			status := connect(t, host.Server{InProcess: srv}, host.Options{}).Status()[0]
			wantLimit(t, errors.Join(append(status.Problems, status.Err)...), c.limit, c.most)
		})
	}
	capped(t, "input_required", floodBudget, func(t *testing.T) {
		again := json.RawMessage(`{"resultType":"input_required","requestState":"s","padding":"` + text(16*mib) + `"}`)
		r := connect(t, scripted(stateless, mcptest.Respond(again)), host.Options{}).Call(t.Context(), "s:t", nil)
		wantLimit(t, r.Err, "input_required rounds", 16)
	})
}

// A costly schema is reported, and blocks no call.
func TestCappedCostlySchemas(t *testing.T) {
	doubling := `"d40":{"type":"string"}`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for limit, c := range map[string]struct{ schema, value string }{
		"validation steps":       {`{"$ref":"#/$defs/d0"}`, `1`},
		"schema bytes":           {`{"enum":[` + series(`%d`, 1_000_000) + `]}`, `1`},
		"subschemas":             {`{"anyOf":[` + series(`{"const":%d}`, 50_000) + `]}`, `1`},
		"JSON values":            {`{"uniqueItems":true}`, `[` + strings.Repeat("{},", 3_000_000) + `0]`},
		"exponent":               {`{"multipleOf":3}`, `1e999999999`},
		"patterns":               {`{"pattern":"(` + text(2000) + `){1000}"}`, `"x"`},
		"pattern matching steps": {`{"pattern":"(x?){1000}y"}`, `"` + text(4*mib) + `"`},
		"backtracking":           {`{"pattern":"^(x+)+\\1y$"}`, `"` + text(64*kib) + `"`},
	} {
		capped(t, limit, floodBudget, func(t *testing.T) {
			schema := json.RawMessage(`{"type":"object","$defs":{` + doubling + `},"properties":{"v":` + c.schema + `}}`)
			srv := &mcptest.Server{Tools: map[string]mcptest.Script{"t": mcptest.Respond("ran")}, Definitions: []mcp.Tool{{Name: "t", InputSchema: schema}}}
			s := connect(t, host.Server{InProcess: srv}, host.Options{})
			events := s.Events(t.Context())
			wantOK(t, s.Call(t.Context(), "s:t", `{"v":`+c.value+`}`))
			for e := range events {
				if over, ok := errors.AsType[*mcp.LimitError](e.Err); ok {
					wantLimit(t, e.Err, limit, over.Max)
					break
				}
			}
		})
	}
}

// repeating is a client that sends a line count times, each with its number.
func repeating(t *testing.T, format string, count, size int) (in io.Reader, sent <-chan struct{}) {
	r, w := io.Pipe()
	done := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		defer close(done)
		padding := text(size)
		fmt.Fprintln(w, `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"`+handshake+`","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
		for i := range count {
			if _, err := fmt.Fprintf(w, format+"\n", i, padding); err != nil {
				return
			}
		}
	})
	t.Cleanup(func() {
		r.Close()
		writing.Wait()
	})
	return r, done
}

// spotter notes whether a limit was named in what is written to it.
type spotter struct{ named atomic.Bool }

func (s *spotter) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "over the limit on") {
		s.named.Store(true)
	}
	return len(p), nil
}

func TestCappedFloodsAtAServer(t *testing.T) {
	for name, format := range map[string]string{
		"requests":      `{"jsonrpc":"2.0","id":%d,"method":"slow","params":{"text":"%s"}}`,
		"notifications": `{"jsonrpc":"2.0","method":"slow","params":{"n":%d,"text":"%s"}}`,
	} {
		for kind, flood := range map[string][2]int{"many": {20_000, 10}, "large": {260, 2 * mib}} {
			capped(t, name+", "+kind, 500*mib, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var out spotter
					srv := server.New(server.Options{
						Logger: slog.New(slog.NewTextHandler(&out, nil)),
						OnRequest: func(ctx context.Context, _ *server.Request, _ json.RawMessage) (any, error) {
							<-ctx.Done()
							return nil, ctx.Err()
						},
						OnNotification: func(ctx context.Context, _ *server.Conn, _ string, _ json.RawMessage) { <-ctx.Done() },
					})
					in, sent := repeating(t, format, flood[0], flood[1])
					go func() {
						<-sent
						time.Sleep(time.Second)
						srv.Close()
					}()
					_ = srv.Serve(t.Context(), in, &out) // it is closed on purpose
					if !out.named.Load() {
						t.Error("no limit was named")
					}
				})
			})
		}
	}
}

func TestCappedBodiesThatNeverEnd(t *testing.T) {
	capped(t, "HTTP", lineBudget, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			srv := server.New(server.Options{})
			defer srv.Close()
			var out spotter
			var posts sync.WaitGroup
			start := text(3 * mib)
			for range 200 {
				rest, sender := io.Pipe()
				defer sender.Close()
				posts.Go(func() {
					r := httptest.NewRequest(http.MethodPost, "http://localhost/", io.MultiReader(strings.NewReader(start), rest))
					r.Header.Set("Content-Type", "application/json")
					w := httptest.NewRecorder()
					if srv.Handler().ServeHTTP(w, r); w.Code == http.StatusServiceUnavailable {
						must(out.Write(w.Body.Bytes()))
					}
				})
				synctest.Wait()
			}
			if !out.named.Load() {
				t.Error("no limit was named")
			}
			t.Cleanup(posts.Wait)
		})
	})
}
