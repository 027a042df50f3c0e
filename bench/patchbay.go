package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// patchbay is measured through a Session, with every default as users get it.
type patchbay struct{}

func (patchbay) server(j job) (*server.Server, error) {
	srv := server.New(server.Options{Name: "bench", Version: "1"})
	echo := func(_ context.Context, _ *server.Request, in echoArgs) (string, error) { return in.Text, nil }
	errs := []error{
		server.AddTool(srv, mcp.Tool{Name: "echo", InputSchema: json.RawMessage(echoSchema)}, echo),
		server.AddTool(srv, mcp.Tool{Name: "fetch", InputSchema: json.RawMessage(fetchSchema)},
			func(_ context.Context, _ *server.Request, in fetchArgs) (mcp.Content, error) {
				if j.Work.Payload == image {
					return mcp.Content{Type: mcp.ContentImage, MIMEType: "image/png", Data: j.text[:in.Size]}, nil
				}
				return mcp.Text(j.text[:in.Size]), nil
			}),
	}
	if all := j.Work.orders(); all.Orders != nil {
		errs = append(errs, server.AddTool(srv, mcp.Tool{Name: "orders"},
			func(context.Context, *server.Request, struct{}) (orders, error) { return all, nil }))
	}
	for _, f := range j.Work.fillers() {
		errs = append(errs, server.AddTool(srv, mcp.Tool{Name: f.name, Description: f.description, InputSchema: f.schema}, echo))
	}
	return srv, errors.Join(errs...)
}

func (p patchbay) serveStdio(ctx context.Context, j job) error {
	srv, err := p.server(j)
	if err != nil {
		return err
	}
	return srv.ServeStdio(ctx)
}

func (p patchbay) handler(j job) (http.Handler, error) {
	srv, err := p.server(j)
	return srv.Handler(), err
}

func (patchbay) connect(ctx context.Context, j job, url string) (caller, error) {
	c := &sessionCaller{echoTool: "s:echo"}
	def := host.Server{Name: "s", URL: url, Protocol: j.Protocol, Required: true}
	if url == "" {
		def.Command, def.Env = serverCommand().Path, map[string]string{roleVariable: "server", jobVariable: os.Getenv(jobVariable)}
	}
	if j.Pair.Relayed {
		type entry struct {
			Command  string            `json:"command"`
			Env      map[string]string `json:"env"`
			Protocol string            `json:"protocol"`
		}
		config, err := json.Marshal(map[string]map[string]entry{"mcpServers": {"up": {def.Command, def.Env, j.Protocol}}})
		file := filepath.Join(filepath.Dir(j.Gateway), "config.json")
		if err := errors.Join(err, os.WriteFile(file, config, 0o600)); err != nil {
			return nil, err
		}
		def.Command, def.Args, def.Env, c.echoTool = j.Gateway, []string{"serve", "--config", file}, nil, "s:up__echo"
	}
	var err error
	if c.Host, err = host.New(host.Options{Servers: []host.Server{def}}); err != nil {
		return nil, err
	}
	if c.session, err = c.Connect(ctx, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, wantProtocol(j, c.session.Status()[0].Info.Protocol)
}

func wantProtocol(j job, got string) error {
	if got != j.Protocol {
		return fmt.Errorf("the connection speaks %s, not %s", got, j.Protocol)
	}
	return nil
}

type sessionCaller struct {
	*host.Host
	session  *session.Session
	echoTool string
}

func (c *sessionCaller) echo(ctx context.Context, text string) (string, error) {
	r := c.session.Call(ctx, c.echoTool, echoArgs{text})
	return r.Text(), r.Err
}

func (c *sessionCaller) fetch(ctx context.Context, size int) (string, error) {
	r := c.session.Call(ctx, "s:fetch", fetchArgs{size})
	if r.Err == nil && r.Value.Content[0].Type == mcp.ContentImage {
		return r.Value.Content[0].Data, nil
	}
	return r.Text(), r.Err
}

// orders decodes the structured content, as the peers' calls do.
func (c *sessionCaller) orders(ctx context.Context) (int, error) {
	var all orders
	err := c.session.Call(ctx, "s:orders", nil).Decode(&all)
	return len(all.Orders), err
}

// list fetches and decodes the whole listing, as the peers' calls do.
func (c *sessionCaller) list(ctx context.Context) (n int, err error) {
	own, err := c.session.Client(ctx, "s")
	if err != nil {
		return 0, err
	}
	for _, err := range own.Tools(ctx, client.WithoutCache()) {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}
