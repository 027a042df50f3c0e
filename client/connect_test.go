package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

func TestEveryRevision(t *testing.T) {
	for _, version := range revision.Versions() {
		synctest.Test(t, func(t *testing.T) {
			c, _ := oneTool(t, version, client.Options{Handlers: *answering("a")}, mcptest.Hang)
			want(t, c.Call(t.Context(), "ok", nil), client.OK, "fine")
			if info := c.Info(); info.Protocol != version || info.Server.Name != "mcptest" || c.Ping(t.Context()) != nil {
				t.Errorf("%s: got %+v", version, info)
			}
		})
	}
}

func TestProbeFallsBack(t *testing.T) {
	for name, probe := range map[string]mcptest.Script{
		"any error":     mcptest.Respond(mcp.Errorf(-32000, "not initialized")),
		"silence":       mcptest.Hang,
		"exit":          mcptest.Crash,
		"empty result":  mcptest.Respond(raw(`{}`)),
		"only old ones": mcptest.Respond(mcp.DiscoverResult{SupportedVersions: []string{legacy}}),
		"offer":         mcptest.Respond(&mcp.Error{Code: mcp.CodeUnsupportedProtocol, Data: raw(`{"supported":["2025-11-25"]}`)}),
		"error without id": func(_ context.Context, x exchange) any {
			x.Send(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no"}}`)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				c := connect(t, &mcptest.Server{Protocol: legacy, Methods: scripts{mcp.MethodDiscover: probe}}, client.Options{})
				if c.Info().Protocol != legacy || time.Since(began) > 3*time.Second {
					t.Errorf("got %s after %v", c.Info().Protocol, time.Since(began))
				}
			})
		})
	}
}

func TestSlowStarter(t *testing.T) {
	discovered := mcp.DiscoverResult{SupportedVersions: []string{modern}}
	initialized := mcptest.Respond(mcp.InitializeResult{ProtocolVersion: legacy})
	for name, test := range map[string]struct {
		initialize mcptest.Script
		reprobe    any
		want       string
	}{
		"modern only":           {mcptest.Respond(mcp.Errorf(mcp.CodeMethodNotFound, "no")), discovered, modern},
		"both at once":          {initialized, discovered, modern},
		"tied by the handshake": {initialized, mcp.Errorf(mcp.CodeMethodNotFound, "no"), legacy},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				up := time.Now().Add(10 * time.Second)
				late := func(script mcptest.Script) mcptest.Script {
					return func(ctx context.Context, x exchange) any {
						time.Sleep(time.Until(up))
						return script(ctx, x)
					}
				}
				c := connect(t, &mcptest.Server{Methods: scripts{
					mcp.MethodDiscover: late(mcptest.Respond(discovered, test.reprobe)), mcp.MethodInitialize: late(test.initialize),
				}}, client.Options{})
				if got := c.Info().Protocol; got != test.want {
					t.Errorf("got %s", got)
				}
			})
		})
	}
}

func TestPinAndHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, opts := range []client.Options{{Protocol: legacy}, {ProtocolHint: legacy}} {
			if _, srv := oneTool(t, legacy, opts, nil); len(srv.Received(mcp.MethodDiscover)) > 0 {
				t.Errorf("%+v: probed", opts)
			}
		}
		if c, _ := oneTool(t, modern, client.Options{ProtocolHint: legacy}, nil); c.Info().Protocol != modern {
			t.Error("a wrong hint was not corrected")
		}
		for pin, cause := range map[string]string{modern: "server/discover", "1999": "1999"} {
			_, err := client.Connect(t.Context(), client.Endpoint{InProcess: &mcptest.Server{Protocol: legacy}}, &client.Options{Protocol: pin})
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("pinned to %s: %v", pin, err)
			}
		}
	})
}

func TestConnectFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := &mcptest.Server{Methods: scripts{mcp.MethodDiscover: mcptest.Hang, mcp.MethodInitialize: mcptest.Hang}}
		began := time.Now()
		_, err := client.Connect(t.Context(), client.Endpoint{InProcess: silent}, nil)
		if wantLimit(t, err, "server start"); time.Since(began) != time.Minute {
			t.Errorf("after %v", time.Since(began))
		}
		future := &mcptest.Server{Methods: scripts{mcp.MethodDiscover: mcptest.Respond(mcp.DiscoverResult{SupportedVersions: []string{"2099-01-01"}})}}
		if _, err := client.Connect(t.Context(), client.Endpoint{InProcess: future}, nil); err == nil || !strings.Contains(err.Error(), "2099-01-01") {
			t.Error(err)
		}
	})
}

func startChild(t *testing.T, role string) (*client.Client, error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // it bounds connecting only
	return client.Connect(ctx, childEndpoint(role), &client.Options{Name: "srv"})
}

func TestChildProcess(t *testing.T) {
	_, err := startChild(t, "broken")
	if e, _ := errors.AsType[*client.StartError](err); e == nil || len(e.Stderr) != 1 || strings.Count(err.Error(), "no database") != 1 {
		t.Errorf("got %v", err)
	}

	c, err := startChild(t, "dies of the probe")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if r := c.Call(t.Context(), "big", nil); r.Text() != strings.Repeat("é\n", 3<<20) {
		t.Errorf("got %d bytes, %v", len(r.Text()), r.Err)
	}
	r := c.Call(t.Context(), "crash", nil)
	if want(t, r, client.ProtocolError, "out of cheese"); !r.MayHaveRun || !errors.Is(r.Err, client.ErrDisconnected) {
		t.Error(r)
	}
	<-c.Done()
	if r := c.Call(t.Context(), "big", nil); r.Outcome != client.ProtocolError || r.MayHaveRun {
		t.Error(r)
	}
}

func TestFailedWriteTellsWhyTheServerEnded(t *testing.T) {
	c, err := client.Connect(t.Context(), childEndpoint("deaf"), &client.Options{Protocol: legacy})
	if err == nil { // the portable writer finds out later
		<-c.Done()
		err = errors.Join(c.Err(), c.Close())
	}
	if !strings.Contains(err.Error(), "lost my hearing") {
		t.Errorf("got %v", err)
	}
}
