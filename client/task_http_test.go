package client_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

const webTask = `{"resultType":"task","taskId":"k","status":"working","pollIntervalMs":10}`

func TestHTTPTaskOutlivesFailedPolls(t *testing.T) {
	var polls atomic.Int32
	s := newWebServer(t, webModern, webHooks{
		"odd": func(r *webRequest) { r.reply(webTask) },
		mcp.MethodGetTask: func(r *webRequest) {
			switch polls.Add(1) {
			case 1:
				r.w.WriteHeader(http.StatusBadGateway)
			case 2:
				panic(http.ErrAbortHandler)
			case 3:
				r.reply(`{"taskId":"k","status":"completed","result":` + webDone + `}`)
			default:
				r.refuse(http.StatusBadRequest, mcp.CodeInvalidParams, "no such task")
			}
		},
	})
	c := s.connect(t)
	webWantDone(t, c, "odd")
	if _ = webWantFailure(t, c, "no such task", true); polls.Load() != 4 {
		t.Errorf("%d polls: the server's own refusal is final", polls.Load())
	}
}

func TestHTTPCloseCancelsATask(t *testing.T) {
	polled := make(chan struct{})
	first := sync.OnceFunc(func() { close(polled) })
	s := newWebServer(t, webModern, webHooks{
		"odd":             func(r *webRequest) { r.reply(webTask) },
		mcp.MethodGetTask: func(r *webRequest) { first(); r.stall() },
	})
	c := s.connect(t)
	h := c.Start(webContext(t), "odd", nil)
	webAwait(t, polled)
	_ = c.Close()
	if r := h.Wait(webContext(t)); r.Outcome != client.Canceled {
		t.Errorf("got %v, %v", r.Outcome, r.Err)
	}
	if sent := s.served(mcp.MethodCancelTask); len(sent) != 1 || sent[0].Get("Mcp-Name") != "k" {
		t.Errorf("the task was canceled with %v", sent)
	}
}
