// Embed gives a model the tools of an MCP server and asks it one question:
//
//	OPENAI_API_KEY=… go run ./examples/embed "What is in this folder?"
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/models"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/termtext"
)

func main() {
	if err := ask(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, question string) error {
	model, err := models.FromEnv(models.Options{Model: os.Getenv("MODEL")})
	if err != nil {
		return err
	}
	h, err := host.New(host.Options{Servers: []host.Server{
		{Name: "fs", Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem", "."}, Required: true},
	}, Policy: session.Policy{Allow: []string{"fs:read_*", "fs:list_*", "fs:search_*"}}})
	if err != nil {
		return err
	}
	defer h.Close()
	s, err := h.Connect(ctx, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	bot, err := agent.New(s, agent.Options{Provider: model})
	if err != nil {
		return err
	}
	res, err := bot.Run(ctx, nil, llm.User(question), nil)
	fmt.Println(termtext.Clean(res.Text))
	return err
}
