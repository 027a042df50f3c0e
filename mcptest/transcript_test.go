package mcptest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

func ExampleTranscript() {
	clock, err := mcptest.ReadTranscript("../testdata/transcripts/format-v1.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Endpoint{InProcess: clock}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for range 3 {
		fmt.Println(c.Call(ctx, "time", map[string]string{"city": "Oslo"}).Text())
	}
	// Output:
	// 12:00
	// 12:01
	// 12:01
}

func TestTranscript(t *testing.T) {
	connect := func(masks ...string) func(string, ...client.CallOption) client.Result {
		clock, err := mcptest.ReadTranscript("../testdata/transcripts/format-v1.jsonl")
		if err != nil {
			t.Fatal(err)
		}
		clock.Masks = masks
		c, err := client.Connect(t.Context(), client.Endpoint{InProcess: clock}, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return func(city string, opts ...client.CallOption) client.Result {
			return c.Call(t.Context(), "time", map[string]string{"city": city}, opts...)
		}
	}
	call, reports := connect(), make(chan mcp.Progress, 1)
	if r := call("Oslo", client.WithProgress(func(p mcp.Progress) { reports <- p })); r.Text() != "12:00" || len(reports) != 1 {
		t.Errorf("got %q with %d reports of progress", r.Text(), len(reports))
	}
	for city, want := range map[string]string{"Rome": `line 7: tools/call time: params.arguments.city: want "Oslo", got "Rome"`, "all": "left out"} {
		if r := call(city); r.Outcome != client.ProtocolError || !strings.Contains(r.Err.Error(), want) {
			t.Errorf("%s: %v: %v", city, r.Outcome, r.Err)
		}
	}
	if r := call("Atlantis"); !errors.Is(r.Err, client.ErrDisconnected) {
		t.Errorf("where the server had crashed: %v", r.Err)
	}
	if r := connect("arguments.city")("Rome"); r.Text() != "12:00" {
		t.Errorf("with a mask: %s", r.Text())
	}
	if _, err := mcptest.ReadTranscript("missing.jsonl"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}
