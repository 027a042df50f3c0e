package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/sessiontest"
)

func TestOneUserCannotTakeAllTheRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(oldEra), gateway.Options{Identify: byToken, Limits: gateway.Limits{Requests: 8, Streams: 4, Sessions: 8, Parked: 4, Tasks: 1}})

	// Sessions: the user's own idlest makes room, and nobody else's.
	bobs, first := s.hello("bob"), s.hello("eve")
	var eves reply
	for range 50 {
		eves = s.hello("eve")
	}
	r.equal(s.inSession("eve", first, "ping", args{}).status, 404)
	r.equal(s.inSession("bob", bobs, "ping", args{}).status, 200)

	listen := func(user string, session reply) int {
		ctx, cancel := context.WithCancel(r.ctx)
		t.Cleanup(cancel)
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
		r.must(err)
		req.Header = http.Header{"Authorization": {"Bearer " + user}, "Mcp-Session-Id": session.header["Mcp-Session-Id"]}
		resp, err := r.web.Do(req)
		r.must(err)
		t.Cleanup(func() { resp.Body.Close() })
		return resp.StatusCode
	}
	r.equal([]int{listen("eve", eves), listen("eve", eves), listen("bob", bobs)}, []int{200, 503, 200})

	for _, limited := range []struct{ tool, begun, full string }{
		{"up__ask", "input_required", "one user's calls that wait"},
		{"up__job", `"taskId"`, "over the limit on tasks"},
	} {
		call := func(user string) string {
			return s.request(user, "tools/call", withTasks, args{"name": limited.tool}).body
		}
		r.want(call("eve"), limited.begun)
		r.want(call("eve"), limited.full)
		r.want(call("bob"), limited.begun)
	}

	var waiting sync.WaitGroup
	for range 2 {
		waiting.Go(func() {
			s.request("eve", "tools/call", args{}, args{"name": "up__wait", "arguments": args{"text": "hog"}})
		})
		for receive(r, r.up.begun) != "hog" {
			continue
		}
	}
	r.want(s.request("eve", "tools/list", args{}, args{}).String(), "503 ", "one user's concurrent HTTP requests (2)")
	r.equal(s.request("bob", "tools/list", args{}, args{}).status, 200)
	close(r.up.release)
	waiting.Wait()
}

func TestTheIdlestUserMakesRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Identify: byToken, Limits: gateway.Limits{Users: 2, Start: time.Second}})
	begin := func(user string) string {
		var task string
		r.eventually(func() bool { // on a busy machine the upstream may start late
			task = r.result(s.request(user, "tools/call", withTasks, args{"name": "up__job"})).TaskID
			return task != ""
		})
		return task
	}
	task := begin("ada")
	for i := range 20 {
		r.equal(s.hello(fmt.Sprint("visitor", i)).status, 200)
	}
	r.eventually(func() bool { return len(r.up.Conns()) == 2 })
	r.equal(r.result(s.request("ada", "tasks/get", withTasks, args{"taskId": task})).Status, "working") // a task keeps its user's Session

	begin("bob")
	r.want(s.hello("eve").String(), "503 ", "over the limit")
	close(r.up.release)
	r.eventually(func() bool { return s.hello("eve").status == 200 })
}

func TestASlowUpstreamFailsNoneOfAUsersFirstRequests(t *testing.T) {
	t.Parallel()
	for _, wait := range []time.Duration{time.Nanosecond, 20 * time.Millisecond} {
		r := newRig(t)
		config := host.Options{Servers: []host.Server{{Name: "slow", InProcess: sessiontest.Late{StreamServer: r.up.Server, Delay: time.Hour}}}}
		s := r.serve(config, gateway.Options{Identify: byToken, Limits: gateway.Limits{Start: wait}})
		for user := range 20 {
			var requests sync.WaitGroup
			for range 8 {
				requests.Go(func() { r.want(s.hello(fmt.Sprint("user", user)).String(), "200 ") })
			}
			requests.Wait()
		}
	}
}

func TestAnIdleUsersServersStop(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Identify: byToken, Limits: gateway.Limits{Idle: time.Millisecond}})
	for range 3 {
		r.want(s.request("ada", "tools/call", args{}, args{"name": "up__echo", "arguments": args{"text": "hi"}}).body, `"text":"hi"`)
		r.eventually(func() bool { return len(r.up.Conns()) == 0 })
	}
}

func TestOneUserCannotTakeAllScriptWorkers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Tools: gateway.CodeTools})
	eve := s.as("eve", newEra)
	var waiting sync.WaitGroup
	for range 8 {
		waiting.Go(func() { r.want(eve.call("run_code", args{"code": "return tools.up__wait({})"}), "ok ", "released") })
		receive(r, r.up.begun)
	}
	for range 100 {
		r.want(eve.call("run_code", args{"code": "return 1"}), "tool_error", "one user's scripts at once (8)")
	}
	r.want(s.as("bob", newEra).call("run_code", args{"code": "return 6 * 7"}), "ok ", "42")
	close(r.up.release)
	waiting.Wait()
}
