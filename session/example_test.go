package session_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

type input struct {
	Text string `json:"text"`
}

// connect opens a Session on one server, "text", with the tools upper and lower.
func connect(ctx context.Context, opts *session.Options) *session.Session {
	srv := server.New(server.Options{Name: "text", Version: "1.0"})
	for name, convert := range map[string]func(string) string{"upper": strings.ToUpper, "lower": strings.ToLower} {
		tool := mcp.Tool{Name: name, Description: "Convert to " + name + " case"}
		err := server.AddTool(srv, tool, func(_ context.Context, _ *server.Request, in input) (string, error) {
			return convert(in.Text), nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	s, err := session.Connect(ctx, []session.Server{{Name: "text", Endpoint: client.Endpoint{InProcess: srv}}}, opts)
	if err != nil {
		log.Fatal(err)
	}
	return s
}

func ExampleSession_Tools() {
	ctx := context.Background()
	s := connect(ctx, nil)
	defer s.Close()

	tools, err := s.Tools(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range tools {
		fmt.Println(tool.QualifiedName, tool.Alias)
	}
	// Output:
	// text:lower text__lower
	// text:upper text__upper
}

func ExampleCompleted() {
	ctx := context.Background()
	s := connect(ctx, nil)
	defer s.Close()

	upper := s.Start(ctx, "text:upper", input{"Hello"})
	lower := s.Start(ctx, "text:lower", input{"Hello"})
	for i, r := range session.Completed(ctx, upper, lower) {
		fmt.Println(i, r.Text())
	}
	// Unordered output:
	// 0 HELLO
	// 1 hello
}

func ExampleApprover() {
	ctx := context.Background()
	s := connect(ctx, &session.Options{
		Policy: session.Policy{Approve: []string{"text:upper"}},
		Approver: func(_ context.Context, call *session.Call) error {
			fmt.Printf("Run %s with %s? No.\n", call.Tool.QualifiedName, call.Arguments)
			return client.ErrRefused
		},
	})
	defer s.Close()

	fmt.Println(s.Call(ctx, "text:upper", input{"Hello"}).Text())
	// Output:
	// Run text:upper with {"text":"Hello"}? No.
	// tool "text:upper" is refused by policy: the call was not approved
}

func ExampleInterceptor() {
	ctx := context.Background()
	report := func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
		r := next(ctx, call)
		fmt.Println(call.Tool.QualifiedName, r.Outcome)
		return r
	}
	s := connect(ctx, &session.Options{Interceptors: []session.Interceptor{report}})
	defer s.Close()

	s.Call(ctx, "text__lower", input{"Hello"})
	// Output: text:lower ok
}

func ExampleSession_Search() {
	ctx := context.Background()
	s := connect(ctx, nil)
	defer s.Close()

	matches, err := s.Search(ctx, "write in upper case", 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(matches[0].Tool.QualifiedName)
	// Output: text:upper
}
