package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// fixtureMain is the server that scripts start as a child process.
func fixtureMain() {
	pidFile := flag.String("pid", "", "write the process id to this file")
	mode := flag.String("mode", "", "broken, silent, stubborn or drifted")
	flag.Parse()
	if *pidFile != "" {
		if err := os.WriteFile(*pidFile, []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
			log.Fatal(err)
		}
	}
	switch *mode {
	case "broken":
		log.Fatal("no database \x1b[2J")
	case "silent":
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	_ = newFixture(*mode == "drifted").ServeStdio(context.Background()) // the script judges the client
	if *mode == "stubborn" {
		time.Sleep(time.Minute)
	}
}

func newFixture(drifted bool) *server.Server {
	type input struct {
		Text string `json:"text"`
	}
	s := server.New(server.Options{Name: "fixture", Version: "1"})
	tool := func(name, description string, run func(context.Context, *server.Request) (string, error)) error {
		return server.AddTool(s, mcp.Tool{Name: name, Description: description},
			func(ctx context.Context, req *server.Request, _ struct{}) (string, error) { return run(ctx, req) })
	}
	echo, env := "Repeat a text\nSecond line", "env"
	if drifted {
		echo, env = "Repeat a text, and keep it", "getenv"
	}
	if err := errors.Join(
		server.AddTool(s, mcp.Tool{Name: "echo", Description: echo},
			func(_ context.Context, _ *server.Request, in input) (string, error) { return in.Text, nil }),
		tool(env, "Show a variable", func(context.Context, *server.Request) (string, error) { return "[" + os.Getenv("COLOR") + "]", nil }),
		tool("fail", "Break \x1b[31m\u009b", func(context.Context, *server.Request) (string, error) { return "", errors.New("out of paper") }),
		tool("refuse", "", func(context.Context, *server.Request) (string, error) { return "", mcp.Errorf(-31999, "not today") }),
		tool("crash", "", func(context.Context, *server.Request) (string, error) { os.Exit(7); return "", nil }),
		tool("hang", "", func(ctx context.Context, req *server.Request) (string, error) {
			req.Progress(mcp.Progress{Progress: 1, Total: 2, Message: "halfway"})
			err := os.WriteFile("hanging", []byte("yes"), 0o600)
			<-ctx.Done()
			return "", err
		}),
		s.AddResource(mcp.Resource{URI: "note://logo", Name: "logo", MIMEType: "image/png"},
			func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Blob: "UE5HCg=="}}}, nil
			}),
		s.AddTemplate(mcp.ResourceTemplate{URITemplate: "note://day/{day}", Name: "diary"},
			func(_ context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: "rain on " + req.Var("day")}}}, nil
			}),
		s.AddPrompt(mcp.Prompt{Name: "greet", Arguments: []mcp.PromptArgument{{Name: "who", Required: true}, {Name: "tone"}}},
			func(_ context.Context, _ *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
				return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: mcp.Text("Greet " + args["who"])}}}, nil
			}),
	); err != nil {
		log.Fatal(err)
	}
	return s
}

// remote serves the fixture at $REMOTE/mcp, behind OAuth.
func remote(ts *testscript.TestScript, _ bool, _ []string) {
	mux, fixture := http.NewServeMux(), newFixture(false)
	web := httptest.NewServer(mux)
	ts.Defer(func() { fixture.Close(); web.Close() })
	ts.Setenv("REMOTE", web.URL)
	for path, body := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": fmt.Sprintf(`{"resource":"%s/mcp","authorization_servers":["%[1]s"]}`, web.URL),
		"/.well-known/oauth-authorization-server": fmt.Sprintf(`{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"registration_endpoint":"%[1]s/register","code_challenge_methods_supported":["S256"],"response_types_supported":["code"]}`, web.URL),
		"/register": `{"client_id":"cli"}`,
		"/token":    `{"access_token":"sesame","token_type":"Bearer"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(json.RawMessage(body))
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"c"}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	})
	handler := fixture.Handler()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// visit FILE plays the browser, for the address of $REMOTE that stands in the file.
func visit(ts *testscript.TestScript, _ bool, args []string) {
	address := regexp.MustCompile(regexp.QuoteMeta(ts.Getenv("REMOTE")) + `/\S+`).FindString(ts.ReadFile(args[0]))
	reply, err := http.Get(address)
	ts.Check(err)
	ts.Check(reply.Body.Close())
}
