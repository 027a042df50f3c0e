package client_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

const relatedTask = `"_meta":{"` + mcp.MetaRelatedTask + `":{"taskId":"k"}}`

// taskForm is a form on behalf of the task "k".
var taskForm = "{" + relatedTask + "," + formParams[1:]

func TestADetachedTasksQuestionReachesNoOtherUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := taskServer(legacy)
		srv.Tools["other"] = asks(legacy, mcp.MethodElicit, taskForm)
		c := connect(t, srv, client.Options{Handlers: *answering("nobody")})
		h := c.Start(t.Context(), "t", nil, client.WithHandlers(answering("ada")))
		time.Sleep(time.Second)
		h.Detach()
		time.Sleep(time.Hour)
		want(t, c.Call(t.Context(), "other", nil, client.WithHandlers(answering("bob"))), client.OK, "nobody")
	})
}

func TestAnAnswerNamesItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := taskServer(legacy)
		srv.Methods[mcp.MethodTaskResult] = asks(legacy, mcp.MethodElicit, taskForm)
		r := connect(t, srv, client.Options{}).Call(t.Context(), "t", nil, client.WithHandlers(answering("ada")))
		want(t, r, client.OK, "ada")
		want(t, r, client.OK, relatedTask)
	})
}

func TestAHandlersOwnTaskIsNotItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks := connect(t, taskServer(modern), client.Options{Handlers: *answering("ada")})
		form := onForm(func(ctx context.Context, _ *elicitation.Form) (string, error) {
			return tasks.Call(ctx, "t", nil).Text(), nil
		})
		c, _ := oneTool(t, modern, client.Options{Handlers: *form}, asks(modern, mcp.MethodElicit, formParams))
		h := c.Start(t.Context(), "t", nil)
		if want(t, h.Wait(t.Context()), client.OK, "ada"); h.Checkpoint() != nil {
			t.Errorf("got %+v", h.Checkpoint())
		}
	})
}

func TestACanceledCallsLogReachesNoOtherUser(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		// The last words of the first call cross with its cancellation.
		c := connect(t, &mcptest.Server{Protocol: version, Tools: scripts{"hang": mcptest.Hang, "t": func(_ context.Context, x exchange) any {
			x.Notify(mcp.NotifyLog, `{"level":"info","data":"of the canceled call"}`)
			return "done"
		}}}, client.Options{})
		h := c.Start(t.Context(), "hang", nil, client.WithHandlers(answering("ada")))
		synctest.Wait()
		h.Cancel("")
		h.Wait(t.Context())
		log := client.WithLog(mcp.LogInfo, func(m mcp.LogMessage) { t.Errorf("bob saw %s", m.Data) })
		want(t, c.Call(t.Context(), "t", nil, client.WithHandlers(answering("bob")), log), client.OK, "done")
	})
}

// A new protocol session numbers its requests anew, so an answer that was meant
// for the old one would be taken for another's.
func TestHTTPRedeployWithdrawsOpenQuestions(t *testing.T) {
	s := newWebServer(t, webHandshake, webHooks{"odd": func(r *webRequest) {
		r.stream(`data: {"jsonrpc":"2.0","id":0,"method":"elicitation/create","params":` + formParams + "}\n\ndata: " + r.response(webDone) + "\n\n")
	}})
	asked := make(chan context.Context, 2)
	c := webConnect(t, client.Endpoint{URL: s.URL}, &client.Options{Handlers: *onForm(func(ctx context.Context, _ *elicitation.Form) (string, error) {
		asked <- ctx
		<-ctx.Done()
		return "", ctx.Err()
	})})
	webWantDone(t, c, "odd")
	old := webAwait(t, asked)
	s.deploy.Add(1)
	if webWantDone(t, c, "odd"); old.Err() == nil {
		t.Fatal("the question of the old session is still open")
	}
	webAwait(t, asked)
}

func TestAnsweredQuestionsAreLetGo(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		var grown int64
		srv := &mcptest.Server{Protocol: legacy, Tools: scripts{"t": func(_ context.Context, x exchange) any {
			before := heap()
			for id := range 2000 {
				x.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":%s}`, id, formParams))
				time.Sleep(time.Millisecond)
			}
			grown = heap() - before
			return "done"
		}}}
		c, err := client.Connect(t.Context(), client.Endpoint{InProcess: srv}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if want(t, c.Call(t.Context(), "t", nil), client.OK, "done"); grown > 250<<10 {
			t.Errorf("the call holds %d bytes", grown)
		}
	})
}
