package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

// storeV1 returns a store as the webchat from before threads left it, for the
// cookies "finished" and "waiting".
func storeV1(t *testing.T) (dir string) {
	dir = t.TempDir()
	shared, err := store.OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var items map[string]json.RawMessage
	if data, err := os.ReadFile("testdata/store-v1.json"); err != nil || json.Unmarshal(data, &items) != nil {
		t.Fatal("reading the sample:", err)
	}
	for key, value := range items {
		if _, err := shared.Put(t.Context(), key, value, store.PutOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func fetch(t *testing.T, srv *httptest.Server, req *http.Request) string {
	t.Helper()
	res, err := srv.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	return string(body)
}

func TestAnOldConversationBecomesAThread(t *testing.T) {
	srv := startReplica(t, storeV1(t))
	get := func(path, body string) string { return fetch(t, srv, newRequest(t, srv, "finished", path, body)) }
	get("/about", "")
	if got := get("/threads", ""); !strings.Contains(got, `"id":"main","title":"What does tea cost?"`) {
		t.Errorf("the list is %s", got)
	}
	rest := get("/agui", `{"threadId":"main","runId":"r"}`)
	for _, want := range []string{"What does tea cost?", "prices", "cocoa", "Tea costs **4** coins.", "Order two teas", "order", "Order 3LXNZT", "Your tea is ordered.", "success"} {
		_, after, ok := strings.Cut(rest, want)
		if rest = after; !ok {
			t.Fatalf("the thread lacks %q", want)
		}
	}

	remove := newRequest(t, srv, "finished", "/threads/main", "")
	remove.Method = http.MethodDelete
	fetch(t, srv, remove)
	if got, _ := visit(t, srv, "finished", "/history", "", nil); got != "done \n" {
		t.Errorf("after it was deleted, it came back:\n%s", got)
	}
}

func TestAnOldQuestionCanBeAnswered(t *testing.T) {
	srv := startReplica(t, storeV1(t), mcptest.Say("Ordered."))
	got, _ := visit(t, srv, "waiting", "/answer", `{"turn":"2SB6ZE2X4ADX255IQRTBR635MX","answers":{"1":{"action":"accept"}}}`, nil)
	if !strings.HasSuffix(got, "2 tea for 8 coins.\ntext Ordered.\ndone \n") {
		t.Errorf("got:\n%s", got)
	}
	want := "user What does tea cost?\nassistant Tea costs **4** coins.\nuser Order two teas\nassistant Ordered.\ndone \n"
	if got, _ := visit(t, srv, "waiting", "/history", "", nil); got != want {
		t.Errorf("the history is:\n%s", got)
	}
}

func TestAnAnswerThatIsNotValidSaysWhy(t *testing.T) {
	srv := startReplica(t, storeV1(t))
	got, _ := visit(t, srv, "waiting", "/answer", `{"turn":"2SB6ZE2X4ADX255IQRTBR635MX","answers":{"1":{"action":"maybe"}}}`, nil)
	if _, failure, _ := strings.Cut(got, "error "); !strings.Contains(failure, "accept") {
		t.Errorf("got:\n%s", got)
	}
}
