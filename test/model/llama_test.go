package model

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
)

// serveModel returns the model over Chat Completions.
func serveModel(t *testing.T) llm.Provider { return overOpenAI(t, serve(t), openai.ChatCompletions) }

func overOpenAI(t *testing.T, origin string, api openai.API) llm.Provider {
	model, err := openai.New(openai.Options{BaseURL: origin + "/v1", Model: "local", APIKey: "none", API: api})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// serve starts llama.cpp for the length of the test, and returns its origin.
func serve(t *testing.T) string {
	program, file := os.Getenv("PATCHBAY_LLAMA_SERVER"), os.Getenv("PATCHBAY_MODEL_FILE")
	if program == "" || file == "" {
		t.Skip("needs a real model: run make test-model")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := free.Addr().String()
	free.Close()
	_, port, _ := net.SplitHostPort(addr)

	// One thread: llama.cpp's threads spin, and crawl on a busy machine.
	cmd := exec.CommandContext(t.Context(), program, "--model", file, "--host", "127.0.0.1", "--port", port,
		"--jinja", "--temp", "0", "--ctx-size", "4096", "--parallel", "1", "--threads", "1")
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it is killed when the test ends
	}()
	t.Cleanup(func() {
		if <-exited; t.Failed() {
			t.Logf("llama-server wrote:\n%s", output.Bytes()[max(0, output.Len()-4000):])
		}
	})

	for deadline := time.After(5 * time.Minute); !healthy("http://" + addr); {
		select {
		case <-exited:
			t.Fatal("llama-server exited")
		case <-deadline:
			t.Fatal("llama-server did not load the model")
		case <-time.After(200 * time.Millisecond):
		}
	}
	return "http://" + addr
}

func healthy(base string) bool {
	resp, err := (&http.Client{Timeout: 10 * time.Second}).Get(base + "/health")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
