package server

import (
	"context"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// PromptHandler fills a prompt. Args has every required argument. A message
// without a role is the user's.
type PromptHandler func(ctx context.Context, req *Request, args map[string]string) (*mcp.GetPromptResult, error)

// AddPrompt serves a prompt, in place of any of the same name.
func (s *Server) AddPrompt(prompt mcp.Prompt, handler PromptHandler) error {
	if handler == nil {
		return fmt.Errorf("prompt %q: %w", prompt.Name, errNoHandler)
	}
	return s.core.AddPrompt(prompt, func(ctx context.Context, c *servercore.Call, args map[string]string) (*mcp.GetPromptResult, error) {
		return handler(ctx, &Request{call: c}, args)
	})
}

// RemovePrompt reports whether there was such a prompt.
func (s *Server) RemovePrompt(name string) bool { return s.core.RemovePrompt(name) }
