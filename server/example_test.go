package server_test

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func Example() {
	type In struct {
		A int `json:"a"`
		B int `json:"b" jsonschema:"the number to add to a"`
	}
	type Out struct {
		Sum int `json:"sum"`
	}
	srv := server.New(server.Options{Name: "calc", Version: "1.0"})
	err := server.AddTool(srv, mcp.Tool{Name: "add", Description: "Add two numbers"},
		func(_ context.Context, _ *server.Request, in In) (Out, error) {
			return Out{Sum: in.A + in.B}, nil
		})
	if err != nil {
		log.Fatal(err)
	}

	// A program of its own would call srv.ServeStdio here.
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Endpoint{InProcess: srv}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Call(ctx, "add", In{A: 1, B: 2}).Text())
	// Output: {"sum":3}
}

func ExampleForm() {
	type Order struct {
		Size string `json:"size" title:"Size" enum:"small,large" default:"small"`
	}
	srv := server.New(server.Options{Name: "cafe"})
	err := server.AddTool(srv, mcp.Tool{Name: "coffee"},
		func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			order, action, err := server.Form[Order](req, "order", "Which size?")
			if err != nil {
				return "", err // on the first run, this has the client asked
			}
			if action != mcp.ElicitAccept {
				return "no coffee, then", nil
			}
			return "one " + order.Size + " coffee", nil
		})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	takeDefaults := elicitation.Handler{Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) {
		return elicitation.Answer{Action: mcp.ElicitAccept}, nil
	}}
	c, err := client.Connect(ctx, client.Endpoint{InProcess: srv}, &client.Options{Handlers: client.Handlers{Elicitation: takeDefaults}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Call(ctx, "coffee", nil).Text())
	// Output: one small coffee
}

func ExampleServer_AddTemplate() {
	srv := server.New(server.Options{Name: "notes"})
	err := srv.AddTemplate(mcp.ResourceTemplate{URITemplate: "notes:///{day}", Name: "note", MIMEType: "text/plain"},
		func(_ context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: "Nothing planned for " + req.Var("day")}}}, nil
		})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	c, err := client.Connect(ctx, client.Endpoint{InProcess: srv}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	note, err := c.ReadResource(ctx, "notes:///monday")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(note.Contents[0].Text)
	// Output: Nothing planned for monday
}

func ExampleServer_Handler() {
	srv := server.New(server.Options{Name: "private", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			if subtle.ConstantTimeCompare([]byte(token), []byte("open sesame")) != 1 {
				return nil, errors.New("unknown token")
			}
			return &server.Principal{Subject: "owner"}, nil
		},
	}}})
	err := server.AddTool(srv, mcp.Tool{Name: "whoami"},
		func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			return req.Principal().Subject, nil
		})
	if err != nil {
		log.Fatal(err)
	}
	web := httptest.NewServer(srv.Handler())
	defer web.Close()
	defer srv.Close() // first, to end the long-lived streams

	ctx := context.Background()
	c, err := client.Connect(ctx, client.Endpoint{URL: web.URL, Header: http.Header{"Authorization": {"Bearer open sesame"}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Call(ctx, "whoami", nil).Text())
	// Output: owner
}
