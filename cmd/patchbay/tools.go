package main

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

type serverJSON struct {
	Name     string        `json:"name"`
	State    session.State `json:"state"`
	Protocol string        `json:"protocol"`
	Error    string        `json:"error"`
}

func describeServer(s session.Status) serverJSON {
	return serverJSON{Name: s.Name, State: s.State, Protocol: s.Info.Protocol, Error: errorText(s.Err)}
}

func describeServers(c *connection) []serverJSON {
	servers := []serverJSON{}
	for _, s := range c.Status() {
		servers = append(servers, describeServer(s))
	}
	return servers
}

type toolJSON struct {
	Name         string               `json:"name"`
	Alias        string               `json:"alias"`
	Description  string               `json:"description"`
	InputSchema  json.RawMessage      `json:"inputSchema"`
	Title        string               `json:"title,omitzero"`
	OutputSchema json.RawMessage      `json:"outputSchema,omitzero"`
	Annotations  *mcp.ToolAnnotations `json:"annotations,omitzero"`
}

func describeTool(tool session.Tool) toolJSON {
	return toolJSON{tool.QualifiedName, tool.Alias, tool.Description, tool.InputSchema, tool.Title, tool.OutputSchema, tool.Annotations}
}

func (a *app) toolsCommand() *cobra.Command {
	return a.target(&cobra.Command{
		Use:   "tools [TOOL]",
		Short: "List the tools that policy allows, or show one as models see it",
		Example: `  patchbay tools --config mcp.json
  patchbay tools --config mcp.json fs:read_text_file
  patchbay tools --json -- npx -y @modelcontextprotocol/server-memory`,
	}, 0, 1, a.listTools)
}

func (a *app) listTools(ctx context.Context, t *target, args []string) error {
	if len(args) == 1 {
		return a.showTool(ctx, t, args[0])
	}
	c, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	tools, err := c.Tools(ctx)
	if err != nil {
		return err
	}
	out := struct {
		Servers []serverJSON `json:"servers"`
		Tools   []toolJSON   `json:"tools"`
	}{describeServers(c), []toolJSON{}}
	var rows [][]string
	for _, tool := range tools {
		out.Tools = append(out.Tools, describeTool(tool))
		rows = append(rows, []string{tool.QualifiedName, summary(cmp.Or(tool.Description, tool.Title))})
	}
	err = a.printList(out, "tools", []string{"TOOL", "DESCRIPTION"}, rows)
	if n := len(c.Withheld()); n > 0 {
		a.note(`patchbay: policy withholds %d more; "patchbay status" names them`, n)
	}
	return cmp.Or(err, a.reportTrouble(c))
}

// printList prints a listing of what: out with --json, or else the table.
func (a *app) printList(out any, what string, header []string, rows [][]string) error {
	if a.json {
		return a.printJSON(out)
	}
	if len(rows) == 0 {
		a.note("no %s", what)
	}
	return a.printTable(header, rows)
}
