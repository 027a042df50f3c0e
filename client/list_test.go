package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

func toolNames(t *testing.T, c *client.Client) (names string, err error) {
	for tool, err := range c.Tools(t.Context()) {
		if err != nil {
			return names, err
		}
		names += tool.Name
	}
	return names, nil
}

func TestPages(t *testing.T) {
	page := func(name, cursor string) raw {
		return fmt.Appendf(nil, `{"tools":[{"name":%q,"inputSchema":{}}],"nextCursor":%s}`, name, cursor)
	}
	inEras(t, func(t *testing.T, version string) {
		for names, pages := range map[string]mcptest.Script{
			"ab":  mcptest.Respond(page("a", `""`), page("b", "null")),
			"c":   mcptest.Respond(page("c", `""`)),
			"d":   mcptest.Respond(page("d", `""`), mcp.Errorf(mcp.CodeInvalidParams, "bad cursor")),
			"efg": mcptest.Respond(page("e", `"1"`), page("f", `"2"`), page("g", `"1"`), page("h", "null")),
		} {
			c := connect(t, &mcptest.Server{Protocol: version, Methods: scripts{mcp.MethodListTools: pages}}, client.Options{})
			if got, err := toolNames(t, c); got != names || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, names)
			}
		}
		for _, last := range []int{1000, 1 << 30} {
			n := 0
			srv := &mcptest.Server{Protocol: version, Methods: scripts{mcp.MethodListTools: func(context.Context, exchange) any {
				if n++; n == last {
					return page("a", "null")
				}
				return page("a", fmt.Sprintf(`"%d"`, n))
			}}}
			if _, err := toolNames(t, connect(t, srv, client.Options{})); last > 1000 || err != nil {
				wantLimit(t, err, "pages")
			}
			if n != 1000 {
				t.Errorf("fetched %d pages", n)
			}
		}
	})
}

func TestBadEntriesAreSkipped(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		var opts client.Options
		events := record(&opts)
		c := connect(t, &mcptest.Server{Protocol: version, Methods: scripts{mcp.MethodListTools: mcptest.Respond(raw(
			`{"tools":[null,{"name":"a","inputSchema":{},"title":null},7,{"name":5},{"name":"x","inputSchema":"no"},{"name":"b"}]}`))}}, opts)
		got, err := toolNames(t, c)
		if synctest.Wait(); got != "ab" || err != nil || len(events) != 4 {
			t.Errorf("got %q, %v and %d reports", got, err, len(events))
		}
	})
}

func TestCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads, token := 0, "one"
		c := connect(t, &mcptest.Server{
			Tools: scripts{"touch": func(_ context.Context, x exchange) any {
				x.Notify(mcp.NotifyResourceUpdated, `{"uri":"x:public"}`)
				return "ok"
			}},
			Methods: scripts{mcp.MethodReadResource: func(_ context.Context, x exchange) any {
				reads++
				scope, _, _ := strings.Cut(strings.Trim(string(x.Param("uri")), `"`)[2:], "/")
				return mcp.ReadResourceResult{TTLMs: new(int64(1000)), CacheScope: mcp.CacheScope(scope), Contents: []mcp.ResourceContents{{Text: strings.Repeat("x", 1000)}}}
			}},
		}, client.Options{Fingerprint: func() string { return token }, Limits: client.Limits{CacheBytes: 10_000}})
		read := func(uri string, cached bool, opts ...client.CallOption) {
			t.Helper()
			before := reads
			if _, err := c.ReadResource(t.Context(), uri, opts...); err != nil || (reads == before) != cached {
				t.Errorf("%s: %v, with %d requests", uri, err, reads-before)
			}
		}
		other := client.WithHandlers(&client.Handlers{})
		read("x:private", false)
		read("x:private", true)
		read("x:private", false, other)
		read("x:public", false)
		token = "two"
		read("x:private", false)
		read("x:public", true, other)
		read("x:public", false, client.WithoutCache())

		c.Call(t.Context(), "touch", nil)
		read("x:public", false)
		read("x:private", true)
		time.Sleep(time.Second)
		read("x:public", false)
		for i := range 10 {
			read(fmt.Sprint("x:public/", i), false)
		}
		read("x:public/9", true)
		read("x:public/0", false)
	})
}

func TestListenIsReopened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opts client.Options
		events := record(&opts)
		srv := &mcptest.Server{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ListCapability{ListChanged: true}},
			Methods: scripts{mcp.MethodListen: func(ctx context.Context, x exchange) any {
				x.Notify(mcp.NotifyAcknowledged, fmt.Sprintf(`{"_meta":{%q:%s},"notifications":%s}`, mcp.MetaSubscriptionID, x.ID, x.Param("notifications")))
				select {
				case <-time.After(time.Hour):
					return raw(`{}`)
				case <-ctx.Done():
					return nil
				}
			}},
		}
		c := connect(t, srv, opts)
		if err := c.Subscribe(t.Context(), "x:a"); err != nil {
			t.Fatal(err)
		}
		// What may have been missed in the gap is reported as changed.
		a, b := <-events, <-events
		if a.Kind != client.ToolsChanged {
			a, b = b, a
		}
		if a.Kind != client.ToolsChanged || b.Kind != client.ResourceUpdated || b.URI != "x:a" {
			t.Errorf("got %+v and %+v", a, b)
		}
		err := c.Unsubscribe(t.Context(), "x:a")
		if synctest.Wait(); err != nil || len(srv.Received(mcp.NotifyCancelled)) != 1 {
			t.Errorf("%v, after %s", err, srv.Received(""))
		}
	})
}

func TestSlowEventConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan client.Event)
		c, _ := oneTool(t, legacy, client.Options{OnEvent: func(e client.Event) { events <- e }}, func(_ context.Context, x exchange) any {
			for range 20_000 {
				x.Notify(mcp.NotifyLog, `{"level":"info","data":"flood"}`)
			}
			x.Notify(mcp.NotifyToolsChanged, nil)
			return "done"
		})
		want(t, c.Call(t.Context(), "t", nil), client.OK, "done")
		var dropped error
		logs := 0
		for e := <-events; e.Kind != client.ToolsChanged; e = <-events {
			if logs++; e.Kind == client.Problem {
				dropped = e.Err
			}
		}
		if wantLimit(t, dropped, "waiting events"); logs < 4096 || logs > 2*4097 {
			t.Errorf("kept %d events", logs)
		}
	})
}
