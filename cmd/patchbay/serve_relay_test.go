package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

func listing[T any](entries iter.Seq2[T, error]) (text string) {
	for entry, err := range entries {
		text += show(entry, err)
	}
	return text
}

func TestServeRelays(t *testing.T) {
	acrossEras(t, func(r *rig, gateway client.Endpoint, revision string) {
		g := r.connect(gateway, revision, client.Handlers{})
		r.want(g.Info().Instructions, `"up"`, "Be brief.")
		relaysTools(r, g)
		relaysResourcesAndPrompts(r, g, revision)
		relaysSubscriptions(r, g)
		relaysProgressAndLogs(r, g)

		g.begin("forever").Cancel("enough")
		r.want(g.say("await", "canceled forever"), "ok ")

		r.want(g.say("grow", ""), "ok ")
		g.expect(client.ToolsChanged, client.ResourcesChanged, client.PromptsChanged)
		r.want(g.say("grown", "up"), "ok up")
		r.want(listing(g.Resources(r.ctx))+listing(g.Prompts(r.ctx)), "note://grown", "up__grown")
		r.wantNot(listing(g.Tools(r.ctx)), `"up__grow"`)
	})
}

func relaysTools(r *rig, g *guest) {
	r.want(listing(g.Tools(r.ctx)), `"name":"up__echo"`, `"text":{"type":"string"}`)
	r.want(g.say("echo", "héllo\n世界"), "ok héllo\n世界")
	r.want(g.say("fail", ""), "tool_error out of paper")
	r.want(g.say("refuse", ""), "protocol_error", "not today (code -31999)")
	r.want(g.say("nothing", "", client.WithoutChecks()), "protocol_error", "-32602")
	bad := g.Call(r.ctx, "up__echo", `{"text":1}`, client.WithoutChecks())
	if invalid, ok := errors.AsType[*mcp.ValidationError](bad.Err); !ok || invalid.Violations[0].Path != "/text" {
		r.Errorf("bad arguments gave %v", bad.Err)
	}
}

func relaysResourcesAndPrompts(r *rig, g *guest, revision string) {
	r.want(listing(g.Resources(r.ctx))+listing(g.Templates(r.ctx))+listing(g.Prompts(r.ctx)), "note://today", "note://day/{day}", "up__greet")
	r.want(show(g.ReadResource(r.ctx, "note://today")), "text of note://today")
	r.want(show(g.ReadResource(r.ctx, "note://day/1")), "text of note://day/1")
	notFound := "-32002"
	if revision == newEra {
		notFound = "-32602"
	}
	r.want(show(g.ReadResource(r.ctx, "note://day/never")), notFound)
	r.want(show(g.ReadResource(r.ctx, "other://x")), notFound)
	r.want(show(g.GetPrompt(r.ctx, "up__greet", map[string]string{"who": "Ann"})), "Greet Ann")
	for ref, want := range map[*mcp.Reference]string{
		{Type: mcp.RefPrompt, Name: "up__greet"}:         `"greet/A"`,
		{Type: mcp.RefResource, URI: "note://day/{day}"}: `"note://day/{day}/A"`,
		{Type: mcp.RefResource, URI: "other://{x}"}:      "-32602",
	} {
		r.want(show(g.Complete(r.ctx, mcp.CompleteParams{Ref: *ref, Argument: mcp.CompleteArgument{Name: "who", Value: "A"}})), want)
	}
}

func relaysSubscriptions(r *rig, g *guest) {
	if g.Subscribe(r.ctx, "other://x") == nil {
		r.Error("subscribed to a URI that no upstream serves")
	}
	r.must(g.Subscribe(r.ctx, "note://today"))
	g.say("touch", "note://today")
	r.want(g.expect(client.ResourceUpdated).URI, "note://today")
	r.must(g.Unsubscribe(r.ctx, "note://today"))
	r.want(g.say("await", "unsubscribed note://today"), "ok ")
}

func relaysProgressAndLogs(r *rig, g *guest) {
	var seen []float64
	start := time.Now()
	g.say("count", "", client.WithProgress(func(p mcp.Progress) { seen = append(seen, p.Progress) }))
	// The bound grows with the time that the call took, so a slow machine cannot break it.
	if most := 10 + int(time.Since(start)/(100*time.Millisecond)); len(seen) < 2 || len(seen) > most || !slices.IsSorted(seen) {
		r.Errorf("want rising progress in at most %d reports, got %v", most, seen)
	}
	for level, want := range map[mcp.LogLevel]string{mcp.LogDebug: `debug"x" error"x" `, mcp.LogWarning: `error"x" `} {
		var got string
		r.must(g.SetLogLevel(r.ctx, level))
		g.say("log", "x", client.WithLog(level, func(m mcp.LogMessage) { got += fmt.Sprintf("%s%s ", m.Level, m.Data) }))
		if got != want {
			r.Errorf("from level %s up, the log is %q", level, got)
		}
	}
}

// It reads the wire, since the client would hide what is looked for.
func TestServeTidiesProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t, oldEra)
	cmd := r.command("serve")
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	r.must(errors.Join(errIn, errOut, cmd.Start()))
	defer func() { r.must(errors.Join(in.Close(), cmd.Wait())) }()
	var seen []string
	lines := json.NewDecoder(out)
	for _, text := range []string{"unruly", "next"} {
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":"up__echo","arguments":{"text":%[1]q},"_meta":{"progressToken":"mine",%q:%q,%q:{}}}}`+"\n",
			text, mcp.MetaProtocolVersion, newEra, mcp.MetaClientCapabilities)
		for id := ""; id == ""; {
			var message struct {
				ID     string
				Params json.RawMessage
			}
			r.must(lines.Decode(&message))
			var p mcp.Progress
			if id = message.ID; id != "" {
				seen = append(seen, id)
			} else if json.Unmarshal(message.Params, &p) == nil {
				seen = append(seen, fmt.Sprintf("%s=%v", p.Token, p.Progress))
			}
		}
	}
	if want := []string{`"mine"=2`, `"mine"=3`, "unruly", "next"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

func TestServeGivesItsOnlyClientLogsOfNoCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, oldEra)
	g := r.connect(r.stdio(), oldEra, client.Handlers{})
	g.begin("forever") // with two calls under way, the log is neither's
	g.say("log", "whose")
	r.want(show(g.expect(client.Log).Log, nil), `"error"`, "whose")
}

func TestServeSpeaksEveryRevision(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	gateway := r.serve().Endpoint
	for _, revision := range []string{mcp.Protocol20250618, mcp.Protocol20250326, mcp.Protocol20241105} {
		if revision == mcp.Protocol20241105 {
			gateway.Transport = client.SSE
		}
		g := r.connect(gateway, revision, answering("ann"))
		r.want(g.Info().Protocol, revision)
		relaysTools(r, g)
		relaysResourcesAndPrompts(r, g, revision)
	}
}

func TestServeDeclaresOnlyWhatHolds(t *testing.T) {
	t.Parallel()
	const plain = `"plain":{"command":"upstream","args":["plain"],"required":true}`
	r := newRigOf(t, plain)
	if got := show(r.connect(r.stdio(), oldEra, client.Handlers{}).Info().Capabilities, nil); got != `{"tools":{"listChanged":true}}` {
		t.Errorf("declared %s", got)
	}
	r = newRigOf(t, plain+`,"up":{"command":"upstream","required":true}`)
	g := r.connect(r.stdio(), oldEra, client.Handlers{})
	r.want(show(g.Info().Capabilities, nil), `"subscribe":true`, `"prompts"`, `"logging"`, `"completions"`)
	r.want(listing(g.Tools(r.ctx)), "plain__echo", "up__echo")
}

func TestServeUnprefixed(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra, `"policy":{"deny":["fail"]}`)
	g := r.connect(r.stdio("--unprefixed"), newEra, client.Handlers{})
	r.want(told(g.Call(r.ctx, "echo", upstreamArgs{"hi"})), "ok hi")
	r.want(told(g.Call(r.ctx, "fail", nil, client.WithoutChecks())), "tool_error", "policy")
	r.want(show(g.GetPrompt(r.ctx, "greet", map[string]string{"who": "Ann"})), "Greet Ann")
}

func TestServeSendsNothingOfTheClientsUpstream(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var wire strings.Builder
	u := newUpstream()
	handler := u.Handler()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		dump, _ := httputil.DumpRequest(req, true) // without it, the checks below fail
		mu.Lock()
		wire.Write(dump)
		mu.Unlock()
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(func() { u.Close(); web.Close() })
	r := newRigOf(t, `"up":{"url":"`+web.URL+`","required":true,"auth":{"token":"the-gateways-own"}},
		"child":{"command":"upstream","args":["plain"],"required":true,"inheritEnv":true}`)
	r.env["PATCHBAY_TOKEN"], r.env["PATCHBAY_STATE_KEY"] = "sesame", strings.Repeat("sesame", 6)
	gateway := r.serve().Endpoint
	gateway.Header = http.Header{"Authorization": {"Bearer sesame"}, "Cookie": {"biscuit=1"}}
	meta := client.WithMeta(mcp.Meta{"example.com/user": []byte(`"incognito"`)})
	for _, revision := range []string{oldEra, newEra} {
		g := r.connect(gateway, revision, answering("ann"))
		r.want(g.say("ask", "q", meta), "ok accept:ann/q")
		r.want(show(g.ReadResource(r.ctx, "note://today", meta)), "text of")
		r.want(show(g.Complete(r.ctx, mcp.CompleteParams{Ref: mcp.Reference{Type: mcp.RefPrompt, Name: "up__greet"}}, meta)), "greet/")
		env := told(g.Call(r.ctx, "child__env", nil))
		r.want(env, "PATCHBAY_STORE=")
		r.wantNot(env, "sesame")
	}
	mu.Lock()
	defer mu.Unlock()
	r.want(wire.String(), "Bearer the-gateways-own", "ann/q")
	r.wantNot(wire.String(), "sesame", "biscuit", "incognito", "guest-of-honour")
}

func TestServeOutlivesAnUpstream(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	g := r.connect(r.serve().Endpoint, newEra, client.Handlers{})
	r.must(g.Subscribe(r.ctx, "note://today"))
	crashed := g.Call(r.ctx, "up__crash", nil)
	r.want(told(crashed), "protocol_error", "not available")
	r.wantNot(told(crashed), "last words")
	remote, _ := errors.AsType[*mcp.Error](crashed.Err)
	r.want(show(remote, nil), `"mayHaveRun":true`)
	r.want(g.say("touch", "note://today"), "ok ")
	g.expect(client.ResourceUpdated)
}
