package peer

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	markmcp "github.com/mark3labs/mcp-go/mcp"
	markserver "github.com/mark3labs/mcp-go/server"
	official "github.com/modelcontextprotocol/go-sdk/mcp"
)

const goPeerArg = "go-peer"

// Go returns a server inside the test binary, whose TestMain must call [Main]:
// "official", "mcp-go" or "patchbay". Its mode is "stdio", "http", or for the
// official SDK also "sessions", which is HTTP of the handshake era.
func Go(tb testing.TB, name string, mode ...string) Program {
	tb.Helper()
	self, err := os.Executable()
	if err != nil {
		tb.Fatal(err)
	}
	return Program{Command: self, Args: append([]string{goPeerArg, name}, mode...)}
}

// Main serves and exits if this process was started by way of [Go], and
// otherwise returns.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != goPeerArg {
		return
	}
	servers := map[string]func(mode string) error{"official": serveOfficial, "mcp-go": serveMCPGo, "patchbay": servePatchbay}
	if err := servers[os.Args[2]](os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func listen(handler http.Handler) error {
	return http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), handler)
}

type echoInput struct {
	Text string `json:"text"`
}

func serveOfficial(mode string) error {
	type request = *official.CallToolRequest
	type result = *official.CallToolResult
	say := func(text string) (result, any, error) {
		return &official.CallToolResult{Content: []official.Content{&official.TextContent{Text: text}}}, nil, nil
	}
	var cancelled atomic.Int64
	s := official.NewServer(&official.Implementation{Name: "official", Version: "1"}, nil)
	official.AddTool(s, &official.Tool{Name: "echo"}, func(_ context.Context, _ request, in echoInput) (result, any, error) {
		return say(in.Text)
	})
	official.AddTool(s, &official.Tool{Name: "cancelled"}, func(context.Context, request, struct{}) (result, any, error) {
		return say(strconv.FormatInt(cancelled.Load(), 10))
	})
	official.AddTool(s, &official.Tool{Name: "wait"}, func(ctx context.Context, req request, _ struct{}) (result, any, error) {
		_ = req.Session.NotifyProgress(ctx, &official.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
		<-ctx.Done()
		cancelled.Add(1)
		return nil, nil, ctx.Err()
	})
	if mode == "stdio" {
		return s.Run(context.Background(), &official.StdioTransport{})
	}
	return listen(official.NewStreamableHTTPHandler(func(*http.Request) *official.Server { return s },
		&official.StreamableHTTPOptions{Stateless: mode != "sessions", PropagateRequestCancellation: mode != "sessions"}))
}

func serveMCPGo(mode string) error {
	s := markserver.NewMCPServer("mcp-go", "1")
	s.AddTool(markmcp.NewTool("echo", markmcp.WithString("text")), func(_ context.Context, req markmcp.CallToolRequest) (*markmcp.CallToolResult, error) {
		return markmcp.NewToolResultText(req.GetString("text", "")), nil
	})
	if mode == "stdio" {
		return markserver.ServeStdio(s)
	}
	return listen(markserver.NewStreamableHTTPServer(s))
}
