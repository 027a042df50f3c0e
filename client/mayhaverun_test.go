package client_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

// A tool may act, and then pass on the error that it got from someone else.
func TestAHandlersErrorMayHaveRun(t *testing.T) {
	codes := map[int]bool{
		mcp.CodeInvalidRequest: true, mcp.CodeMethodNotFound: true, mcp.CodeInvalidParams: true, mcp.CodeMissingCapability: true,
		mcp.CodeHeaderMismatch: false,
	}
	for code, mayHaveRun := range codes {
		inEras(t, func(t *testing.T, version string) {
			c, _ := oneTool(t, version, client.Options{}, mcptest.Respond(mcp.Errorf(code, "passed on")))
			r := c.Call(t.Context(), "t", nil)
			if want(t, r, client.ProtocolError, "passed on"); r.MayHaveRun != mayHaveRun {
				t.Errorf("%d: may have run: %v", code, r.MayHaveRun)
			}
		})
		s := newWebServer(t, webModern, webHooks{"odd": func(r *webRequest) {
			r.w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(r.w, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"passed on"}}`, r.ID, code)
		}})
		_ = webWantFailure(t, s.connect(t), "passed on", mayHaveRun)
	}
}

func TestAServerCanVouchThatNothingRan(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{}, mcptest.Respond(&mcp.Error{Code: mcp.CodeInternalError, Message: "down", Data: raw(`{"mayHaveRun": false}`)}))
		r := c.Call(t.Context(), "t", nil)
		if want(t, r, client.ProtocolError, "down"); r.MayHaveRun {
			t.Error("it may have run")
		}
	})
}

func TestAnAnswerCountsAlthoughTheServerThenExits(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		c, _ := oneTool(t, version, client.Options{}, func(ctx context.Context, x exchange) any {
			x.Progress(1)
			time.Sleep(time.Second)
			x.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, x.ID, webDone))
			time.Sleep(time.Second)
			return mcptest.Crash(ctx, x)
		})
		want(t, c.Call(t.Context(), "t", nil, client.WithProgress(func(mcp.Progress) { <-c.Done() })), client.OK, "done")
	})
}

func TestWaitingForAnothersListingIsOnTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, &mcptest.Server{Methods: scripts{mcp.MethodListTools: mcptest.Hang}}, client.Options{})
		first := c.Start(t.Context(), "t", nil)
		synctest.Wait()
		began := time.Now()
		r := c.Call(t.Context(), "t", nil, client.WithTimeout(time.Second))
		if want(t, r, client.ProtocolError, "timed out"); time.Since(began) != time.Second || r.MayHaveRun {
			t.Errorf("after %v, may have run: %v", time.Since(began), r.MayHaveRun)
		}
		first.Wait(t.Context())
	})
}
