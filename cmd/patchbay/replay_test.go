package main

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/sampling"
)

var rerecord = flag.Bool("rerecord", false, "record the transcripts in testdata again")

// The conversations that are recorded, by server. Each checks its own results, so
// that it also judges a transcript that stands in for the server.
var conversations = map[string]func(*rig, *guest){
	"demo": func(r *rig, g *guest) {
		call := func(tool, args string) string { return told(g.Call(r.ctx, tool, json.RawMessage(args))) }
		r.want(call("add", `{"a":1,"b":2}`), `ok {"sum":3}`)
		r.want(call("slow", `{"seconds":-1}`), "tool_error seconds must be")
		r.want(told(g.Call(r.ctx, "nope", nil, client.WithoutChecks())), "protocol_error", "-32602")

		// A fan-out whose first call ends last: its model waits for the others.
		asked, answer := make(chan struct{}), make(chan struct{})
		handlers := answering("ann")
		sample := handlers.Sampling.Sample
		handlers.Sampling.Sample = func(ctx context.Context, req *sampling.Request) (*mcp.CreateMessageResult, error) {
			close(asked)
			<-answer
			return sample(ctx, req)
		}
		first := g.Start(r.ctx, "summarize", upstreamArgs{"tale"}, client.WithHandlers(&handlers))
		receive(r, asked)
		one, two := g.Start(r.ctx, "echo", upstreamArgs{"one"}), g.Start(r.ctx, "echo", upstreamArgs{"two"})
		r.want(told(one.Wait(r.ctx))+told(two.Wait(r.ctx)), "ok oneok two")
		close(answer)
		r.want(told(first.Wait(r.ctx)), "ok ann/tale")
	},
	"mint": func(r *rig, g *guest) {
		r.want(listing(g.Tools(r.ctx)), "greet", "issue", "later", "redeem")
		r.want(told(g.Call(r.ctx, "greet", nil)), "ok hello ann/Who?")
		r.want(told(g.Call(r.ctx, "later", nil)), "ok hello ann/Who?")
		r.want(told(g.Call(r.ctx, "redeem", g.Call(r.ctx, "issue", nil).Text())), "ok took")
	},
}

func (r *rig) record(path, server, revision string) {
	g := r.connect(client.Endpoint{Command: "patchbay", Args: []string{"tee", "-o", path, "--force", "--", "recorded", server}, Env: r.env}, revision, answering("ann"))
	conversations[server](r, g)
	r.must(g.Close())
}

func keptTranscript(server, revision string) string {
	return filepath.Join("..", "..", "testdata", "transcripts", server+"-"+revision+".jsonl")
}

// TestTranscripts is the regression gate: today's servers must answer as recorded,
// and today's client must get the same from the recording as from them.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	for server, converse := range conversations {
		for _, revision := range []string{oldEra, newEra} {
			t.Run(server+" "+revision, func(t *testing.T) {
				t.Parallel()
				r := newRigOf(t, "")
				kept, fresh := keptTranscript(server, revision), filepath.Join(t.TempDir(), "fresh.jsonl")
				if *rerecord {
					r.record(kept, server, revision)
				}
				r.record(fresh, server, revision)
				for _, path := range []string{kept, fresh} {
					r.want(r.exits(0, "replay", path, "--mask", "ticket", "--", "recorded", server), "The server matches")
					fake, err := mcptest.ReadTranscript(path)
					r.must(err)
					converse(r, r.connect(client.Endpoint{InProcess: fake}, "", answering("ann")))
				}
			})
		}
	}
}

func TestReplayFindsRegressions(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{oldEra, newEra} {
		r := newRigOf(t, `"m":{"command":"recorded","args":["mint"],"env":{"COLOR":" in red"}},"other":{"url":"http://127.0.0.1:1"}`)
		replay := []string{"replay", keptTranscript("mint", revision), "--config", r.config, "--server", "m"}
		r.want(r.exits(1, replay...), `tools/call greet: result.content.0.text: want "hello ann/Who?", got "hello ann/Who? in red"`,
			"result.structuredContent.ticket", "a forged ticket")
		r.exits(0, append(replay, "--mask", "ticket", "--mask-text", " in red$")...)
		r.want(r.exits(2, replay[:4]...), "--server")
		r.want(r.exits(2, append(replay[:4:4], "--server", "other")...), "stdio")

		// Each error channel, taken for the other or for success.
		data, err := os.ReadFile(keptTranscript("demo", revision))
		r.must(err)
		altered := r.file("t.jsonl", strings.NewReplacer(`"isError":true`, `"isError":false`, "-32602", "-32603").Replace(string(data)))
		r.want(r.exits(1, "replay", altered, "--json", "--", "recorded", "demo"),
			`"path":"result.isError","want":"false","got":"true"`, `"path":"error.code","want":"-32603","got":"-32602"`)
	}
}

func TestReplayReportsWhatItCannotCheck(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	const header = `{"format":"patchbay-transcript","version":1}` + "\n"
	const ping = `{"from":"client","message":{"jsonrpc":"2.0","id":1,"method":"ping"}}` + "\n"
	replay := func(code int, content string, server ...string) string {
		return r.exits(code, append([]string{"replay", r.file("t.jsonl", content), "--timeout", "50ms", "--", "fixture"}, server...)...)
	}
	pong := `{"from":"server","message":{"jsonrpc":"2.0","id":1,"result":{}}}` + "\n"
	r.want(replay(2, header+ping+pong[:20]), "line 3", "damaged")
	r.want(replay(2, strings.Replace(header, "1", "2", 1)), "newer")
	r.want(replay(1, header+ping), "no answer to compare", "cut off")
	r.want(replay(1, header+ping+pong, "-mode", "silent"), "line 3: ping: want an answer, got none within the timeout")
	r.want(r.exits(3, "replay", r.file("t.jsonl", header+ping+pong), "--", "fixture", "-mode", "broken"), "no database")
	r.want(r.exits(1, "replay", r.file("t.jsonl", header+ping+`{"from":"server","cut":{"bytes":9,"id":1}}`), "--", "fixture"), "left out")
}
