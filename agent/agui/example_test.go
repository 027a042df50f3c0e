package agui_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/agui"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

func Example() {
	h, err := host.New(host.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	model := mcptest.NewModel(mcptest.Say("Hello."))
	threads, err := thread.New(h, thread.Options{Store: store.NewMemory(), Agent: agent.Options{Provider: model}})
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()

	handler, err := agui.New(threads, agui.Options{
		User: func(*http.Request) (string, error) { return "ada", nil }, // check your own login here
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /agui", handler)

	req := httptest.NewRequest(http.MethodPost, "/agui", strings.NewReader(
		`{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"Hi"}]}`))
	req.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, req)
	for line := range strings.Lines(w.Body.String()) {
		if strings.Contains(line, "TEXT_MESSAGE") {
			fmt.Print(line)
		}
	}
	// Output:
	// data: {"type":"TEXT_MESSAGE_START","messageId":"m/1","role":"assistant"}
	// data: {"type":"TEXT_MESSAGE_CONTENT","messageId":"m/1","delta":"Hello."}
	// data: {"type":"TEXT_MESSAGE_END","messageId":"m/1"}
}
