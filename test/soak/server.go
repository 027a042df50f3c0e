package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// roleVariable makes this program a server: "stdio", or "http" on descriptor 3.
const roleVariable = "SOAK_SERVER"

type arguments struct {
	Text string `json:"text,omitempty"`
}

// The tools that return their text, each in its own way.
var workTools = []string{"echo", "report", "ask"}

func serve(ctx context.Context, role string) error {
	srv := server.New(server.Options{Name: "soak"})
	defer srv.Close()
	for _, name := range append([]string{"hang", "die", "usage"}, workTools...) {
		if err := server.AddTool(srv, mcp.Tool{Name: name}, runTool); err != nil {
			return err
		}
	}
	if role == "stdio" {
		return srv.ServeStdio(ctx)
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	var open atomic.Int64
	err = server.AddTool(srv, mcp.Tool{Name: "requests"}, func(context.Context, *server.Request, arguments) (string, error) {
		return strconv.FormatInt(open.Load()-1, 10), nil // but for this one
	})
	if err != nil {
		return err
	}
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		srv.Handler().ServeHTTP(w, r)
	})}
	go func() { _ = web.Serve(listener) }()
	defer web.Close()
	_, err = io.Copy(io.Discard, os.Stdin) // until the host is done, or dead
	return err
}

func runTool(ctx context.Context, req *server.Request, in arguments) (string, error) {
	switch req.Name() {
	case "report":
		for step := range 3 {
			req.Progress(mcp.Progress{Progress: float64(step + 1)})
		}
	case "ask":
		form := json.RawMessage(`{"type":"object","properties":{"ok":{"type":"boolean"}}}`)
		if _, err := req.Elicit("sure", &mcp.ElicitParams{Message: "Sure?", RequestedSchema: form}); err != nil {
			return "", err
		}
	case "hang":
		<-ctx.Done()
	case "die":
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return "", err
		}
		return "", self.Kill()
	case "usage":
		encoded, err := json.Marshal(currentUsage())
		return string(encoded), err
	}
	return in.Text, nil
}

// keepServing runs an HTTP server process, and again whenever it dies, until ctx
// ends. The socket stays open meanwhile, so that nobody else can take its port.
func keepServing(ctx context.Context, running *sync.WaitGroup, self string, failed func(error)) (url string, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return "", err
	}
	running.Go(func() {
		defer socket.Close()
		for ctx.Err() == nil {
			cmd := exec.CommandContext(ctx, self)
			cmd.Env, cmd.ExtraFiles, cmd.Stderr = append(os.Environ(), roleVariable+"=http"), []*os.File{socket}, os.Stderr
			_, err := cmd.StdinPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err != nil {
				failed(err)
				return
			}
			_ = cmd.Wait() // it is meant to be killed
			sleep(ctx, 50*time.Millisecond)
		}
	})
	return "http://" + listener.Addr().String() + "/mcp", nil
}
