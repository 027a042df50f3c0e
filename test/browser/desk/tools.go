package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"sync/atomic"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session/apps"
)

// board is an app that leaves the asking to the test, through window.ask.
const board = `<!doctype html><output></output><script>
const waiting = new Map();
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
window.ask = (method, params) => new Promise((resolve) => post({ id: waiting.set(waiting.size, resolve).size - 1, method, params }));
onmessage = ({ data }) => {
  if (data.method === "ui/notifications/tool-result") document.querySelector("output").textContent = data.params._meta.forApp;
  else if (!data.method) waiting.get(data.id)(data);
};
ask("ui/initialize", {}).then(() => post({ method: "ui/notifications/initialized" }));
</script>`

type transfer struct {
	To     string `json:"to"`
	Amount int64  `json:"amount"`
}

type booking struct {
	Email  string `json:"email" title:"Email" format:"email"`
	Guests int    `json:"guests" title:"Guests" jsonschema:"How many are coming"`
	Room   string `json:"room" title:"Room" enum:"garden,terrace" default:"garden"`
	Quiet  bool   `json:"quiet,omitempty" title:"A quiet table"`
}

type words struct {
	Text string `json:"text"`
}

func addDesk(mux *http.ServeMux, site string) error {
	desk := server.New(server.Options{Name: "desk"})
	var slowCalls atomic.Int32
	release := make(chan struct{})
	mux.Handle("/desk", desk.Handler())
	mux.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { close(release) })
	mux.HandleFunc("/slow-calls", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, slowCalls.Load()) })
	mux.HandleFunc("/open/", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Access-Control-Allow-Origin", "*") })

	withUI := func(name, ui string) mcp.Tool { return mcp.Tool{Name: name, Meta: mcp.Meta{"ui": json.RawMessage(ui)}} }
	echo := func(_ context.Context, _ *server.Request, in words) (string, error) { return in.Text, nil }
	return errors.Join(
		server.AddTool(desk, mcp.Tool{Name: "echo"}, echo),
		server.AddTool(desk, withUI("for_app", `{"visibility":["app"]}`), echo),
		server.AddTool(desk, withUI("for_model", `{"visibility":["model"]}`), echo),
		server.AddTool(desk, mcp.Tool{Name: "slow"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			slowCalls.Add(1)
			req.Progress(mcp.Progress{Progress: 2, Total: 5, Message: "Counting the stock"})
			select {
			case <-release:
			case <-ctx.Done():
			}
			return "All counted", ctx.Err()
		}),
		server.AddTool(desk, mcp.Tool{Name: "picture"}, func(context.Context, *server.Request, struct{}) (mcp.Content, error) {
			var data bytes.Buffer
			err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 120, 60)))
			return mcp.Image(data.Bytes(), "image/png"), err
		}),
		server.AddTool(desk, mcp.Tool{Name: "transfer"}, func(_ context.Context, _ *server.Request, in transfer) (string, error) {
			return fmt.Sprintf("Sent %d to %s", in.Amount, in.To), nil
		}),
		server.AddTool(desk, mcp.Tool{Name: "book"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			form, action, err := server.Form[booking](req, "booking", "Tell us about your booking.")
			return fmt.Sprint(action, " ", form), err
		}),
		server.AddTool(desk, mcp.Tool{Name: "ask"}, func(_ context.Context, req *server.Request, in words) (*mcp.ElicitResult, error) {
			text, _ := json.Marshal(in.Text)
			return req.Elicit("ask", &mcp.ElicitParams{Message: in.Text, RequestedSchema: fmt.Appendf(nil,
				`{"type":"object","properties":{"a":{"type":"string","title":%s,"description":%[1]s,"enum":[%[1]s]}}}`, text)})
		}),
		server.AddTool(desk, mcp.Tool{Name: "pay"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			answer, err := req.Elicit("pay", &mcp.ElicitParams{Mode: mcp.ElicitURL, Message: "Pay for the booking.", URL: site + "/open/pay"})
			if err != nil {
				return "", err
			}
			return "payment: " + string(answer.Action), nil
		}),
		server.AddTool(desk, withUI("board", `{"resourceUri":"ui://board"}`), func(context.Context, *server.Request, struct{}) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text("shown")}, Meta: mcp.Meta{"forApp": json.RawMessage(`"3 open orders"`)}}, nil
		}),
		desk.AddResource(mcp.Resource{URI: "ui://board", Name: "board"}, func(_ context.Context, _ *server.Request, uri string) (*mcp.ReadResourceResult, error) {
			meta := mcp.Meta{"ui": fmt.Appendf(nil, `{"csp":{"connectDomains":["%s/open/declared"]}}`, site)}
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{URI: uri, MIMEType: apps.MIMEType, Text: board, Meta: meta}}}, nil
		}),
	)
}
