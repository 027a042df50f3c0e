package peer

import (
	"context"
	"errors"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// servePatchbay runs our own server, for the other SDKs' clients to drive.
func servePatchbay(mode string) error {
	type person struct {
		Name string `json:"name"`
	}
	s := server.New(server.Options{Name: "patchbay", Version: "1"})
	err := errors.Join(
		server.AddTool(s, mcp.Tool{Name: "echo"}, func(_ context.Context, _ *server.Request, in echoInput) (string, error) {
			return in.Text, nil
		}),
		server.AddTool(s, mcp.Tool{Name: "protocol"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			return req.Protocol(), nil
		}),
		server.AddTool(s, mcp.Tool{Name: "fail"}, func(context.Context, *server.Request, struct{}) (string, error) {
			return "", errors.New("out of order")
		}),
		server.AddTool(s, mcp.Tool{Name: "greet"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			who, _, err := server.Form[person](req, "who", "Who is there?")
			return "hello " + who.Name, err
		}))
	switch {
	case err != nil:
		return err
	case mode == "stdio":
		return s.ServeStdio(context.Background())
	}
	return listen(s.Handler())
}
