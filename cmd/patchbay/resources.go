package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
)

type resourceJSON struct {
	Server      string `json:"server"`
	URI         string `json:"uri,omitzero"`
	URITemplate string `json:"uriTemplate,omitzero"`
	Name        string `json:"name"`
	Description string `json:"description"`
	MIMEType    string `json:"mimeType"`
}

func (a *app) resourcesCommand() *cobra.Command {
	return a.target(&cobra.Command{
		Use:     "resources",
		Short:   "List resources and resource templates",
		Example: "  patchbay resources --config mcp.json",
	}, 0, 0, a.listResources)
}

func (a *app) listResources(ctx context.Context, t *target, _ []string) error {
	c, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	resources, err := c.Resources(ctx)
	if err != nil {
		return err
	}
	templates, err := c.Templates(ctx)
	if err != nil {
		return err
	}
	out := struct {
		Servers   []serverJSON   `json:"servers"`
		Resources []resourceJSON `json:"resources"`
		Templates []resourceJSON `json:"templates"`
	}{describeServers(c), []resourceJSON{}, []resourceJSON{}}
	var rows [][]string
	add := func(list *[]resourceJSON, r resourceJSON) {
		*list = append(*list, r)
		rows = append(rows, []string{r.Server, r.URI + r.URITemplate, r.MIMEType, summary(cmp.Or(r.Description, r.Name))})
	}
	for _, r := range resources {
		add(&out.Resources, resourceJSON{r.Server, r.URI, "", r.Name, r.Description, r.MIMEType})
	}
	for _, r := range templates {
		add(&out.Templates, resourceJSON{r.Server, "", r.URITemplate, r.Name, r.Description, r.MIMEType})
	}
	return cmp.Or(a.printList(out, "resources", []string{"SERVER", "URI", "TYPE", "DESCRIPTION"}, rows), a.reportTrouble(c))
}
