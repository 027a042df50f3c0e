package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// said makes a prompt with one message for each block.
func said(blocks ...mcp.Content) *mcp.GetPromptResult {
	var result mcp.GetPromptResult
	for _, block := range blocks {
		result.Messages = append(result.Messages, mcp.PromptMessage{Content: block})
	}
	return &result
}

func addFixedPrompt(srv *server.Server, name, description string, blocks ...mcp.Content) error {
	return srv.AddPrompt(mcp.Prompt{Name: name, Description: description},
		func(context.Context, *server.Request, map[string]string) (*mcp.GetPromptResult, error) {
			return said(blocks...), nil
		})
}

func addPrompts(srv *server.Server) error {
	return errors.Join(
		addFixedPrompt(srv, "test_simple_prompt", "Has text", mcp.Text("This is a simple prompt for testing.")),
		addFixedPrompt(srv, "test_prompt_with_image", "Has an image", pixel(), mcp.Text("Please analyze the image above.")),
		srv.AddPrompt(mcp.Prompt{
			Name: "test_prompt_with_arguments", Description: "Repeats its arguments",
			Arguments: []mcp.PromptArgument{{Name: "arg1", Required: true}, {Name: "arg2", Required: true}},
		}, func(_ context.Context, _ *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
			return said(mcp.Text(fmt.Sprintf("Prompt with arguments: arg1='%s', arg2='%s'", args["arg1"], args["arg2"]))), nil
		}),
		srv.AddPrompt(mcp.Prompt{
			Name: "test_prompt_with_embedded_resource", Description: "Has a resource",
			Arguments: []mcp.PromptArgument{{Name: "resourceUri", Required: true}},
		}, func(_ context.Context, _ *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
			return said(embedded(args["resourceUri"], "text/plain", "Embedded resource content for testing."),
				mcp.Text("Please process the embedded resource above.")), nil
		}),
		srv.AddPrompt(mcp.Prompt{Name: "test_input_required_result_prompt", Description: "Asks for its context"},
			func(_ context.Context, req *server.Request, _ map[string]string) (*mcp.GetPromptResult, error) {
				answer, _, err := server.Form[struct {
					Context string `json:"context"`
				}](req, "user_context", "What context should the prompt use?")
				return said(mcp.Text("Context: " + answer.Context)), err
			}),
	)
}

func complete(_ context.Context, _ *server.Request, params *mcp.CompleteParams) (*mcp.Completion, error) {
	return &mcp.Completion{Values: slices.DeleteFunc([]string{"paris", "park", "party", "test"}, func(word string) bool {
		return !strings.HasPrefix(word, params.Argument.Value)
	})}, nil
}
