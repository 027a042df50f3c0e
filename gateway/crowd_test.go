package gateway_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

var crowdSize = flag.Int("users", 60, "how many users TestACrowd has at once")

// addMeeting adds a tool whose calls wait until n are under way. Each then logs its
// text, asks a question, and says whose token it came with.
func (r *rig) addMeeting(srv *server.Server, n int) {
	var arrived atomic.Int64
	everybody := make(chan struct{})
	r.must(server.AddTool(srv, mcp.Tool{Name: "meet"}, func(ctx context.Context, req *server.Request, in text) (string, error) {
		if len(req.Answers()) == 0 {
			if arrived.Add(1) == int64(n) {
				close(everybody)
			}
			select {
			case <-everybody:
			case <-ctx.Done():
			}
			_ = req.Log(mcp.LogMessage{Level: mcp.LogError, Data: fmt.Appendf(nil, "%q", in.Text)}) // the user checks that it came
		}
		name, err := askName(req, in.Text)
		if p := req.Principal(); p != nil {
			name += " as " + p.Subject
		}
		return in.Text + " " + name, err
	}))
}

// TestACrowd has every user log in at one server, and then be in a call there at the
// same moment. They do the same at a shared server, of the other era.
func TestACrowd(t *testing.T) {
	r, n := newRig(t), *crowdSize
	b, common := r.newBank(), newUpstream(r, server.Options{})
	web := httptest.NewServer(common.Handler())
	t.Cleanup(web.Close)
	r.addMeeting(b.Server, n)
	r.addMeeting(common.Server, n)
	config := b.config()
	config.Limits = client.Limits{InFlight: 2 * n, Idle: patience, Start: patience}
	config.Servers = append(config.Servers, host.Server{Name: "common", URL: web.URL, Protocol: oldEra, Shared: true})
	s := r.serve(config, gateway.Options{Limits: gateway.Limits{Parked: n, Start: patience}})

	guests, tokens := make([]*guest, n), make([]string, n)
	for i := range guests {
		user := fmt.Sprint("user-", i)
		tokens[i] = r.idp.Token(user, nil)
		var err error
		guests[i], err = s.dial(tokens[i], []string{oldEra, newEra}[i%2], client.Options{
			Handlers: client.Handlers{Elicitation: answering(user)}, Limits: config.Limits,
			OnEvent: func(e client.Event) {
				if e.Log != nil {
					t.Errorf("%s got a log message outside any call: %s", user, e.Log.Data)
				}
			},
		})
		r.must(err)
		r.want(r.browser(user).open(guests[i].link()), "200 ")
	}
	var users sync.WaitGroup
	for i, g := range guests {
		users.Go(func() {
			user := fmt.Sprint("user-", i)
			for _, at := range []struct{ tool, account string }{{"bank__meet", " as " + user}, {"common__meet", ""}} {
				var logs []string
				got := g.call(at.tool, text{user}, client.WithLog(mcp.LogInfo, func(m mcp.LogMessage) { logs = append(logs, string(m.Data)) }))
				r.equal(got, fmt.Sprintf("ok %s %[1]s/%[1]s%s", user, at.account))
				r.equal(logs, []string{`"` + user + `"`})
			}
		})
	}
	users.Wait()

	upstreamSaw := map[string]bool{}
	for word := range strings.FieldsFuncSeq(b.seen.String(), func(c rune) bool { return c == ' ' || c == ']' }) {
		upstreamSaw[word] = true
	}
	r.equal(slices.ContainsFunc(tokens, func(token string) bool { return upstreamSaw[token] }), false)
	met := map[string]bool{}
	for line := range strings.Lines(r.audit.String()) {
		var record struct{ User, Tool, Arguments, Outcome string }
		if r.must(json.Unmarshal([]byte(line), &record)); record.Outcome == "ok" {
			r.equal(record.Arguments, `{"text":"`+record.User+`"}`)
			met[record.User+record.Tool] = true
		}
	}
	r.equal(len(met), 2*n)
}

// BenchmarkUserMemory reports what a user costs who has listed 500 shared tools.
func BenchmarkUserMemory(b *testing.B) {
	for _, mode := range []gateway.ToolMode{gateway.AllTools, gateway.SearchTools} {
		b.Run(string(mode), func(b *testing.B) {
			r := newRig(b)
			for i := range 500 {
				r.must(server.AddTool(r.up.Server, mcp.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("words ", 100)},
					func(context.Context, *server.Request, text) (string, error) { return "", nil }))
			}
			config := r.config(newEra)
			config.Servers[0].Shared = true
			s := r.serve(config, gateway.Options{Identify: byToken, Tools: mode})
			inUse := func() float64 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.GC() // which empties the pools of buffers
				runtime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc + stats.StackInuse)
			}
			s.request("first", "tools/list", args{}, args{})
			before, users := inUse(), 0
			for ; b.Loop(); users++ {
				r.equal(s.request(fmt.Sprint("user-", users), "tools/list", args{}, args{}).status, 200)
			}
			b.ReportMetric((inUse()-before)/float64(min(users, 2047))/1000, "kB/user")
		})
	}
}

// BenchmarkAddedLatency makes the same small call over HTTP in turn to a server, and
// to a gateway in front of it that checks an RS256 token and writes an audit
// record. All are in this process.
func BenchmarkAddedLatency(b *testing.B) {
	r := newRig(b)
	r.idp.RotateToRSA()
	web := httptest.NewServer(r.up.Handler())
	b.Cleanup(web.Close)
	s := r.serve(host.Options{Servers: []host.Server{{Name: "up", URL: web.URL}}}, gateway.Options{Unprefixed: true})
	ways := []*guest{(&site{rig: r, url: web.URL}).as("ada", newEra), s.as("ada", newEra)}
	var times [2][]time.Duration
	for b.Loop() {
		for i, g := range ways {
			start := time.Now()
			got := g.Call(r.ctx, "echo", text{"sixteen bytes..."})
			times[i] = append(times[i], time.Since(start))
			r.must(got.Err)
		}
	}
	at := func(way int, quantile float64) float64 {
		slices.Sort(times[way])
		return float64(times[way][int(quantile*float64(len(times[way])-1))].Nanoseconds()) / 1000
	}
	b.ReportMetric(at(0, 0.5), "direct-p50-µs")
	b.ReportMetric(at(1, 0.5)-at(0, 0.5), "added-p50-µs")
	b.ReportMetric(at(1, 0.99)-at(0, 0.99), "added-p99-µs")
}
