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

func listing(pages mcptest.Script) *mcptest.Server {
	return &mcptest.Server{Methods: scripts{mcp.MethodListTools: pages, mcp.MethodCallTool: mcptest.Respond("done")}}
}

func TestCacheKeepsMetaApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := &mcptest.Server{Methods: scripts{mcp.MethodReadResource: func(_ context.Context, x exchange) any {
			return mcp.ReadResourceResult{TTLMs: new(int64(1000)), Contents: []mcp.ResourceContents{{Text: string(x.Param("_meta", "tenant"))}}}
		}}}
		c := connect(t, srv, client.Options{})
		for i, tenant := range []string{`"a"`, `"b"`, `"a"`} {
			meta := mcp.Meta{"tenant": raw(tenant), "traceparent": fmt.Appendf(nil, `"%d"`, i)}
			if r, err := c.ReadResource(t.Context(), "x:r", client.WithMeta(meta)); err != nil || r.Contents[0].Text != tenant {
				t.Errorf("%s read %+v, %v", tenant, r, err)
			}
		}
		if n := len(srv.Received(mcp.MethodReadResource)); n != 2 {
			t.Errorf("%d requests", n)
		}
	})
}

func TestAReadAfterSubscribingIsFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := &mcptest.Server{
			Capabilities: &mcp.ServerCapabilities{Resources: &mcp.ResourcesCapability{Subscribe: true}},
			Methods: scripts{
				mcp.MethodReadResource: mcptest.Respond(raw(`{"contents":[{"text":"old"}],"ttlMs":1000}`), raw(`{"contents":[{"text":"new"}]}`)),
				mcp.MethodListen: func(ctx context.Context, x exchange) any {
					x.Notify(mcp.NotifyAcknowledged, fmt.Sprintf(`{"_meta":{%q:%s},"notifications":%s}`, mcp.MetaSubscriptionID, x.ID, x.Param("notifications")))
					return mcptest.Hang(ctx, x)
				},
			},
		}
		c := connect(t, srv, client.Options{})
		for _, text := range []string{"old", "new"} {
			if r, err := c.ReadResource(t.Context(), "x:r"); err != nil || r.Contents[0].Text != text {
				t.Errorf("read %+v, %v, want %s", r, err, text)
			}
			if err := c.Subscribe(t.Context(), "x:r"); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAStaleCursorRestartsTheListingOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, stale := raw(`{"tools":[{"name":"a"}],"nextCursor":"1","ttlMs":1000}`), mcp.Errorf(mcp.CodeInvalidParams, "bad cursor")
		c := connect(t, listing(mcptest.Respond(first, stale, first, raw(`{"tools":[{"name":"b"}]}`), stale, first, stale)), client.Options{})
		if got, err := toolNames(t, c); got != "ab" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
		if _, err := toolNames(t, c); err == nil || !strings.Contains(err.Error(), "bad cursor") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAListingOfAnotherResultTypeIsNotEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, listing(mcptest.Respond(raw(`{"resultType":"input_required","requestState":"s"}`))), client.Options{})
		if _, err := toolNames(t, c); err == nil || !strings.Contains(err.Error(), "input_required") {
			t.Errorf("got %v", err)
		}
	})
}

// A redeployed server of 2026-07-28 has no way to say that it has changed.
func TestAnOldSchemaRefusesNothing(t *testing.T) {
	for _, old := range []string{`"inputSchema":{"required":["x"]}`, `"inputSchema":{},"outputSchema":{}`} {
		synctest.Test(t, func(t *testing.T) {
			c := connect(t, listing(mcptest.Respond(raw(`{"tools":[{"name":"t",`+old+`}]}`), raw(`{"tools":[{"name":"t"}]}`))), client.Options{})
			if r := c.Call(t.Context(), "t", nil); r.Outcome == client.OK {
				t.Error("the first schema was not applied")
			}
			time.Sleep(time.Hour)
			want(t, c.Call(t.Context(), "t", nil), client.OK, "done")
		})
	}
}

func TestALateSubscriptionReportsWhatItMayHaveMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opts client.Options
		events := record(&opts)
		connect(t, &mcptest.Server{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ListCapability{ListChanged: true}},
			Methods: scripts{mcp.MethodListen: func(ctx context.Context, x exchange) any {
				time.Sleep(time.Minute)
				x.Notify(mcp.NotifyAcknowledged, fmt.Sprintf(`{"_meta":{%q:%s},"notifications":{}}`, mcp.MetaSubscriptionID, x.ID))
				return mcptest.Hang(ctx, x)
			}},
		}, opts)
		if time.Sleep(time.Hour); len(events) != 1 {
			t.Errorf("%d events", len(events))
		}
	})
}
