package servercore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// PromptFunc fills a prompt.
type PromptFunc func(ctx context.Context, c *Call, args map[string]string) (*mcp.GetPromptResult, error)

type prompt struct {
	def  mcp.Prompt
	fill PromptFunc
}

func (p *prompt) encode(rev *revision.Revision) ([]byte, error) {
	return codec.Marshal(adapt.Prompt(rev, p.def))
}

// AddPrompt adds a prompt, or replaces the one of its name.
func (s *Server) AddPrompt(def mcp.Prompt, fill PromptFunc) error {
	if def.Name == "" {
		return errors.New("a prompt needs a name")
	}
	definition, err := own(&def)
	if err != nil {
		return fmt.Errorf("prompt %q: %w", def.Name, err)
	}
	changed := s.prompts.put(def.Name, &prompt{def, fill}, definition)
	s.offer(func(caps *mcp.ServerCapabilities) { caps.Prompts = &mcp.ListCapability{ListChanged: true} })
	s.changed(promptList, changed)
	return s.err
}

// RemovePrompt reports whether there was such a prompt.
func (s *Server) RemovePrompt(name string) bool { return s.changed(promptList, s.prompts.remove(name)) }

func getPrompt(c *Call) error {
	p := c.srv.prompts.get(c.name)
	if p == nil {
		return invalidParams("unknown prompt %.200q", c.name)
	}
	var args map[string]string
	if codec.Unmarshal(c.Arguments(), &args) != nil {
		return invalidParams("the arguments of a prompt must be an object of strings")
	}
	for _, arg := range p.def.Arguments {
		if _, given := args[arg.Name]; arg.Required && !given {
			return invalidParams("prompt %q needs the argument %q", c.name, arg.Name)
		}
	}
	if err := c.era.resume(c); err != nil {
		return err
	}
	var result *mcp.GetPromptResult
	err := c.converse(func() (err error) {
		result, err = p.fill(c.ctx, c, args)
		return err
	})
	if err != nil || result == nil {
		return cmp.Or(err, errors.New("the prompt's handler gave no result"))
	}
	messages := slices.Clone(result.Messages)
	for i, m := range messages {
		messages[i].Role, messages[i].Content = cmp.Or(m.Role, mcp.RoleUser), adapt.Block(c.rev, m.Content)
	}
	c.resultMeta = result.Meta
	return c.put(mcp.GetPromptResult{Description: result.Description, Messages: messages, Extra: result.Extra})
}

// mostCompletions is the protocol's bound on the values in one answer.
const mostCompletions = 100

func complete(c *Call) error {
	var params mcp.CompleteParams
	if codec.Unmarshal(c.params, &params) != nil || params.Ref.Type != mcp.RefPrompt && params.Ref.Type != mcp.RefResource {
		return invalidParams("a completion needs a ref to a prompt or a resource, and an argument")
	}
	if params.Ref.Type == mcp.RefPrompt && c.srv.prompts.get(params.Ref.Name) == nil {
		return invalidParams("unknown prompt %.200q", params.Ref.Name)
	}
	params.Meta = c.Meta()
	found, err := c.srv.cfg.Complete(c.ctx, c, &params)
	if err != nil {
		return err
	}
	completion := *cmp.Or(found, &mcp.Completion{})
	if n := len(completion.Values); n > mostCompletions {
		completion.Values, completion.Total, completion.HasMore = completion.Values[:mostCompletions], cmp.Or(completion.Total, &n), true
	}
	return c.put(mcp.CompleteResult{Completion: completion})
}
