package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const (
	roleVariable = "STEP_ROLE"
	resultMark   = "this-turn"
)

// standIn returns the command that starts this program in a role.
func standIn(role string) *exec.Cmd {
	self, _ := os.Executable() // a failure shows when it is started
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = []string{roleVariable + "=" + role}, os.Stderr
	return cmd
}

func serveTools(ctx context.Context) error {
	type query struct {
		Query string `json:"query"`
		Limit int    `json:"limit"`
	}
	srv, result := server.New(server.Options{Name: "tools", Version: "1"}), toolResult(resultMark)
	for i := range tools {
		tool := mcp.Tool{Name: toolName(i), Description: description(i), InputSchema: json.RawMessage(toolSchema)}
		if err := server.AddTool(srv, tool, func(context.Context, *server.Request, query) (string, error) { return result, nil }); err != nil {
			return err
		}
	}
	return srv.ServeStdio(ctx)
}

func startModel() (url string, stop func(), err error) {
	cmd := standIn("model")
	in, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	url, err = bufio.NewReader(out).ReadString('\n')
	return strings.TrimSpace(url), func() { in.Close(); _ = cmd.Wait() }, err
}

// baseURL tells the model how long a history to insist on.
func baseURL(modelURL string, messages int) string { return modelURL + "/" + strconv.Itoa(messages) }

// serveModel speaks Chat Completions until its standard input ends. It refuses a
// request that lacks part of the work, and writes each chunk by itself.
func serveModel() error {
	step, closing := answers()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{messages}/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		_, _ = body.ReadFrom(r.Body) // a body that is cut fails the count
		count := func(s string) int { return bytes.Count(body.Bytes(), []byte(s)) }
		messages, _ := strconv.Atoi(r.PathValue("messages"))
		results, events := count(resultMark), step
		if count(question) != (messages+2)/4+1 || count(`"parameters"`) != tools || results%calls != 0 {
			http.Error(w, "the request lacks history, tools or results", http.StatusBadRequest)
			return
		}
		if results > 0 {
			events = closing
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", event)
			w.(http.Flusher).Flush()
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	srv := &http.Server{Handler: mux}
	defer srv.Close()
	go srv.Serve(listener) //nolint:errcheck // a failure shows in the client
	fmt.Printf("http://%s\n", listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// answers returns the events of the two answers, with the fields that OpenAI sends.
func answers() (step, closing []string) {
	const head = `{"id":"chatcmpl-C6xYq0mZ3rT8uVw1aB2cD4eF5gH7","object":"chat.completion.chunk","created":1798000000,` +
		`"model":"stand-in","service_tier":"default","system_fingerprint":"fp_0123456789",`
	chunk := func(delta, finish string) string {
		return head + `"choices":[{"index":0,"delta":{` + delta + `},"logprobs":null,"finish_reason":` + finish + `}],"usage":null}`
	}
	end := func(reason string) []string {
		return []string{chunk("", strconv.Quote(reason)), head + `"choices":[],"usage":{"prompt_tokens":9000,"completion_tokens":260,"total_tokens":9260}}`, "[DONE]"}
	}
	begin := chunk(`"role":"assistant","content":""`, "null")
	step = append(step, begin)
	for range chunks {
		step = append(step, chunk(`"content":"`+chunkText+`"`, "null"))
	}
	for i := range calls {
		step = append(step,
			chunk(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":"call_now_%[1]d","type":"function","function":{"name":%q,"arguments":""}}]`, i, alias(i)), "null"),
			chunk(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%q}}]`, i, arguments), "null"))
	}
	return append(step, end("tool_calls")...), append([]string{begin, chunk(`"content":"`+closingText+`"`, "null")}, end("stop")...)
}
