package session_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestCatalogueFollowsChanges(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		a, b := newRig("a"), newRig("b")
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era}, session.Server{Name: "a-b", Endpoint: inProcess(b), Protocol: era})
		wantNames(t, s, "a-b:echo", "a-b:fail", "a-b:nap", "a:echo", "a:fail", "a:nap")
		events, generation := s.Events(t.Context()), s.Generation()
		check(s.Refresh(t.Context(), "a"))
		wantEqual(t, "generation after a listing without news", s.Generation(), generation)

		for i := range 200 {
			addTool(a.Server, fmt.Sprint("t", i), done)
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		wantEqual(t, "tools", len(names(s)), 206)
		wantEqual(t, "the generation grew", s.Generation() > generation, true)
		wantEqual(t, "listings of the other server", b.Got("tools/list"), 1)
		if lists, told := a.Got("tools/list"), pending(events, session.ToolsChanged); lists > 10 || len(told) == 0 || told[0].Server != "a" {
			t.Fatalf("%d listings, and the events %+v", lists, told)
		}

		addTool(a.Server, "fresh", done)
		wantText(t, s.Call(t.Context(), "a__fresh", nil), "done") // without waiting for the notice
	})
}

func TestRestlessServerIsListedEverLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := manyTools("a", 2)
		a.Restless = true
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
		generation := s.Generation()
		time.Sleep(10 * time.Minute)
		if n := a.Lists.Load(); n < 10 || n > 75 {
			t.Errorf("%d listings", n)
		}
		wantEqual(t, "generation", s.Generation(), generation)
	})
}

func TestUnknownToolsDoNotFloodTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := manyTools("a", 1)
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
		for range 100 {
			wantFailure(t, s.Call(t.Context(), "a:nope", nil), client.ProtocolError, client.ErrUnknownTool)
		}
		wantEqual(t, "listings", a.Lists.Load(), 2)
	})
}

func TestEraIsRemembered(t *testing.T) {
	a := manyTools("a", 1)
	s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
	check(s.Restart(t.Context(), "a"))
	wantEqual(t, "probes over a restart", a.Probes.Load(), 1)
	open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: "2025-06-18"})
	wantEqual(t, "probes with a pin", a.Probes.Load(), 1)

	opts := session.Options{Store: store.NewMemory()}
	for _, probes := range []string{"1", "0"} {
		wantText(t, openWith(t, opts, child("a", "old")).Call(t.Context(), "a:probes", nil), probes)
	}
}

func TestSlowConsumerHarmsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openWith(t, session.Options{EventBuffer: 4})
		ctx, cancel := context.WithCancel(t.Context())
		slow, quick := s.Events(ctx), s.Events(t.Context())
		for range 100 {
			check(s.SetPolicy(session.Policy{}))
			wantEqual(t, "the quick consumer's event", (<-quick).Kind, session.ToolsChanged)
		}
		cancel()
		var kinds []string
		for e := range slow {
			kinds = append(kinds, string(e.Kind))
		}
		wantEqual(t, "the slow one's", strings.Join(kinds, " "), strings.Repeat("tools_changed ", 4)+"events_lost")
	})
}

func TestResourcesAndPromptsAreRouted(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		ctx, b := t.Context(), library("b")
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(library("a")), Protocol: era}, session.Server{Name: "none", Endpoint: inProcess(manyTools("none", 1))},
			session.Server{Name: "b", Endpoint: inProcess(b), Protocol: era, Supervision: session.Supervision{MaxRestarts: -1}})
		for _, c := range [][3]string{{"", "a://own", "a"}, {"", "b://page/7", "b"}, {"b", "any://common", "b"}} {
			wantEqual(t, c[1], must(s.ReadResource(ctx, c[0], c[1])).Contents[0].Text, c[2])
		}
		for uri, want := range map[string]error{"any://common": session.ErrAmbiguousResource, "c://own": session.ErrUnknownResource} {
			if _, err := s.ReadResource(ctx, "", uri); !errors.Is(err, want) {
				t.Errorf("%s: %v", uri, err)
			}
		}
		wantEqual(t, "the owner of a path with slashes", must(s.Locate(ctx, "b://page/7/8")), "b")
		prompt := must(s.Prompts(ctx))[1]
		for _, name := range []string{prompt.QualifiedName, prompt.Alias} {
			wantEqual(t, name, must(s.GetPrompt(ctx, name, nil)).Description, "b")
		}
		for want, ref := range map[string]mcp.Reference{
			"b say.hi": {Type: "ref/prompt", Name: prompt.Alias}, "a a://page/{n}": {Type: "ref/resource", URI: "a://page/{n}"},
		} {
			got := must(s.Complete(ctx, "", mcp.CompleteParams{Ref: ref, Argument: mcp.CompleteArgument{Name: "n"}}))
			wantEqual(t, "completion", got.Completion.Values[0], want)
		}

		b.Kill()
		synctest.Wait()
		var listed []string
		for _, r := range must(s.Resources(ctx)) {
			listed = append(listed, r.Server+" "+r.URI)
		}
		wantEqual(t, "resources with one server down", strings.Join(listed, ", "), "a a://own, a any://common, b any://common, b b://own")
		wantEqual(t, "templates", len(must(s.Templates(ctx))), 2)
	})
}

func TestRestartRestoresEverything(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		ctx, a := t.Context(), library("a")
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era, Supervision: session.Supervision{IdleStop: time.Minute}})
		events := s.Events(ctx)
		check(s.Subscribe(ctx, "", "a://own"))
		check(s.SetLogLevel(ctx, "", mcp.LogWarning))
		a.Kill()
		addTool(a.Server, "new", done)
		time.Sleep(time.Hour) // in which the subscription keeps it from stopping
		wantEqual(t, "restarts", status(s, "a").Restarts, 1)
		wantNames(t, s, "a:log", "a:new")
		wantText(t, s.Call(ctx, "a:log", nil), "warning")
		synctest.Wait()
		wantEqual(t, "log events", len(pending(events, session.Log)), 1)
		for _, want := range []int{1, 0} {
			a.ResourceUpdated("a://own")
			time.Sleep(time.Second)
			wantEqual(t, "updates", len(pending(events, session.ResourceUpdated)), want)
			check(s.Unsubscribe(ctx, "", "a://own"))
			synctest.Wait()
		}
	})
}
