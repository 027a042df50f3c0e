package gateway

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

func TestThrottleSendsTheLatestReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []float64
		pace := throttle{send: func(p mcp.Progress) { sent = append(sent, p.Progress) }}
		for i := range 100 {
			pace.report(mcp.Progress{Progress: float64(i + 1)})
		}
		time.Sleep(progressInterval + time.Millisecond) // the upstream falls silent
		pace.report(mcp.Progress{Progress: 101})
		pace.report(mcp.Progress{Progress: 102})
		pace.release()
		time.Sleep(time.Hour)
		if want := []float64{1, 2, 3, 4, 5, 6, 7, 8, 100, 102}; !slices.Equal(sent, want) {
			t.Errorf("sent %v, want %v", sent, want)
		}
	})
}

func TestFollowerSlowsDownForNoticesAfterEveryListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var listings atomic.Int64
		var f *follower
		f = newFollower(func(context.Context) bool {
			listings.Add(1)
			f.nudge()
			return false
		})
		go f.follow(t.Context())
		f.nudge()
		time.Sleep(time.Minute)
		if n := listings.Load(); n < 12 || n > 25 {
			t.Errorf("%d listings in a minute", n)
		}
	})
}

func TestAnUpdateCoversOnlyItsOwnResource(t *testing.T) {
	for updated, want := range map[string]bool{"x://a": true, "x://a/b": true, "x://a#b": true, "x://ab": false, "x://": false} {
		if covers("x://a", updated) != want {
			t.Errorf("%s: want %v", updated, want)
		}
	}
}

func TestRoundOfAnotherFormatIsRefused(t *testing.T) {
	if r, err := readRound([]byte(`{"version":1,"taskId":"t","state":"","responses":{"k":{}}}`)); err != nil || r.TaskID != "t" || r.State == nil || r.Responses["k"] == nil {
		t.Errorf("read %+v, %v", r, err)
	}
	for _, state := range []string{`{"version":2}`, `{}`, `{"version":`} {
		if _, err := readRound([]byte(state)); err == nil {
			t.Errorf("took %s", state)
		}
	}
}

func TestAParkedCallKeepsFewLogs(t *testing.T) {
	r := &relayed{parking: new(parking)}
	ended := make(chan *request, 1)
	srv := servercore.New(servercore.Config{CallTool: func(_ context.Context, req *request, _ json.RawMessage) (*mcp.CallToolResult, error) {
		ended <- req
		return nil, nil
	}})
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","_meta":{"` + mcp.MetaLogLevel + `":"info","` +
		mcp.MetaProtocolVersion + `":"2026-07-28","` + mcp.MetaClientCapabilities + `":{}}}}` + "\n"
	if err := srv.ServeStream(t.Context(), strings.NewReader(call), io.Discard); err != nil {
		t.Fatal(err)
	}
	r.current.Store(<-ended)
	for _, size := range append([]int{1 << 20}, slices.Repeat([]int{keptLogBytes}, 200)...) {
		r.log(mcp.LogMessage{Level: mcp.LogError, Data: []byte(strconv.Quote(strings.Repeat("x", size-2)))})
	}
	if len(r.untold) != keptLogs || len(r.untold[0].Data) != keptLogBytes {
		t.Errorf("kept %d messages", len(r.untold))
	}
}
