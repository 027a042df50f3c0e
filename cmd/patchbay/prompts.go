package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/mcp"
)

type promptJSON struct {
	Name        string               `json:"name"`
	Description string               `json:"description"`
	Arguments   []mcp.PromptArgument `json:"arguments"`
}

func (a *app) promptsCommand() *cobra.Command {
	return a.target(&cobra.Command{
		Use:     "prompts",
		Short:   "List prompts and their arguments",
		Example: "  patchbay prompts --config mcp.json",
	}, 0, 0, a.listPrompts)
}

func (a *app) listPrompts(ctx context.Context, t *target, _ []string) error {
	c, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	prompts, err := c.Prompts(ctx)
	if err != nil {
		return err
	}
	out := struct {
		Servers []serverJSON `json:"servers"`
		Prompts []promptJSON `json:"prompts"`
	}{describeServers(c), []promptJSON{}}
	var rows [][]string
	for _, p := range prompts {
		var names []string
		for _, arg := range p.Arguments {
			if !arg.Required {
				arg.Name = "[" + arg.Name + "]"
			}
			names = append(names, arg.Name)
		}
		out.Prompts = append(out.Prompts, promptJSON{p.QualifiedName, p.Description, orEmpty(p.Arguments)})
		rows = append(rows, []string{p.QualifiedName, strings.Join(names, " "), summary(p.Description)})
	}
	return cmp.Or(a.printList(out, "prompts", []string{"PROMPT", "ARGUMENTS", "DESCRIPTION"}, rows), a.reportTrouble(c))
}
