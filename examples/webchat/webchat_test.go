package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startReplica(t *testing.T, dir string, script ...mcptest.Reply) *httptest.Server {
	shared, err := store.OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	s := &site{store: shared, loopback: true}
	handler, err := s.open("", mcptest.NewModel(script...))
	if err != nil {
		t.Fatal(err)
	}
	srv := httptest.NewServer(handler)
	t.Cleanup(func() { srv.Close(); s.close() })
	return srv
}

func newRequest(t *testing.T, srv *httptest.Server, cookie, path, body string) *http.Request {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(t.Context(), method, srv.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.AddCookie(&http.Cookie{Name: "webchat", Value: cookie})
	return req
}

// visit returns a response's events, one to a line, and its questions.
func visit(t *testing.T, srv *httptest.Server, cookie, path, body string, onEvent func()) (lines string, waiting *agent.Suspension) {
	t.Helper()
	res, err := srv.Client().Do(newRequest(t, srv, cookie, path, body))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	for in := bufio.NewScanner(res.Body); in.Scan(); {
		var e event
		if data, ok := strings.CutPrefix(in.Text(), "data: "); ok && json.Unmarshal([]byte(data), &e) == nil {
			if lines += e.Type + " " + e.Text + "\n"; e.Suspension != nil {
				waiting = e.Suspension
			}
			if onEvent != nil {
				onEvent()
			}
		}
	}
	return lines, waiting
}

func TestApprovalThroughASecondReplica(t *testing.T) {
	dir := t.TempDir()
	first := startReplica(t, dir, mcptest.CallTool("shop__order", `{"item":"tea","quantity":2}`))
	second := startReplica(t, dir, mcptest.Say("Ordered."))

	got, waiting := visit(t, first, "one", "/message", `{"text":"two teas"}`, nil)
	if got != "questions \ndone \n" || waiting.Questions[0].Call.Name != "shop:order" {
		t.Fatalf("got:\n%s", got)
	}
	first.Close()
	if _, again := visit(t, second, "one", "/history", "", nil); again == nil || again.ID != waiting.ID {
		t.Fatalf("the second replica shows %+v", again)
	}

	answer := fmt.Sprintf(`{"turn":%q,"answers":{%q:{"action":"accept"}}}`, waiting.ID, waiting.Questions[0].ID)
	for _, step := range []struct{ who, path, body, want string }{
		{"two", "/history", "", "done \n"},
		{"two", "/answer", answer, "error That question is no longer open.\n"},
		{"one", "/answer", answer, "2 tea for 8 coins.\ntext Ordered.\ndone \n"},
		{"one", "/answer", answer, "error That question is no longer open.\n"},
		{"one", "/history", "", "user two teas\nassistant Ordered.\ndone \n"},
	} {
		got, _ := visit(t, second, step.who, step.path, step.body, nil)
		if !strings.HasSuffix(got, step.want) || step.who == "two" && got != step.want {
			t.Errorf("%s at %s got:\n%s", step.who, step.path, got)
		}
	}
}

func TestEventsStreamAndTurnsDoNotOverlap(t *testing.T) {
	dir, seen := t.TempDir(), make(chan struct{})
	first := startReplica(t, dir, mcptest.CallTool("shop__prices", ""), mcptest.Reply{Func: func(context.Context, *llm.Request) mcptest.Reply {
		<-seen
		return mcptest.Say("Tea.")
	}})
	second := startReplica(t, dir)
	var overlapping string
	got, _ := visit(t, first, "one", "/message", `{"text":"prices?"}`, func() {
		if overlapping == "" {
			overlapping, _ = visit(t, second, "one", "/message", `{"text":"hello?"}`, nil)
			close(seen)
		}
	})
	if !strings.HasSuffix(got, "text Tea.\ndone \n") || !strings.Contains(overlapping, "still being answered") {
		t.Errorf("got:\n%s\nand meanwhile:\n%s", got, overlapping)
	}
}

func TestFailuresOnThePlainRoutes(t *testing.T) {
	down := mcptest.Reply{Err: &llm.Error{Kind: llm.KindOverloaded, Message: "private words"}}
	srv := startReplica(t, t.TempDir(), down, mcptest.CallTool("shop__prices", ""), down, mcptest.Say("Tea."))
	if got, _ := visit(t, srv, "one", "/message", `{"text":"hello"}`, nil); got != "error Something went wrong. Please try again.\n" {
		t.Errorf("got:\n%s", got)
	}
	if got := fetch(t, srv, newRequest(t, srv, "one", "/threads", "")); !strings.Contains(got, "failed") || strings.Contains(got, "private") {
		t.Errorf("the list is %s", got)
	}
	_, waiting := visit(t, srv, "one", "/message", `{"text":"prices?"}`, nil)
	if got, _ := visit(t, srv, "one", "/answer", fmt.Sprintf(`{"turn":%q}`, waiting.ID), nil); got != "text Tea.\ndone \n" {
		t.Errorf("going on gave:\n%s", got)
	}
}

func TestBadRequests(t *testing.T) {
	srv := startReplica(t, t.TempDir())
	request := func(body string) *http.Request { return newRequest(t, srv, "one", "/message", body) }
	crossSite, renamed := request(`{"text":"a"}`), request(`{"text":"a"}`)
	crossSite.Header.Set("Sec-Fetch-Site", "cross-site")
	renamed.Host = "other.example"
	for req, want := range map[*http.Request]int{
		newRequest(t, srv, "one", "/", ""):                        http.StatusOK,
		request(`{"text":" "}`):                                   http.StatusBadRequest,
		request(`{"text":"` + strings.Repeat("a", 65<<10) + `"}`): http.StatusBadRequest,
		crossSite: http.StatusForbidden,
		renamed:   http.StatusForbidden,
	} {
		res, err := srv.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if res.Body.Close(); res.StatusCode != want {
			t.Errorf("got %s, want %d", res.Status, want)
		}
	}
}
