package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/mcp"
)

// visible is the tools that search and scripts can reach.
func (d *desk) visible() toolview.Catalog { return toolview.Catalog{Session: d.session} }

// searchTools returns the three tools that stand in for the catalogue.
func (d *desk) searchTools(ctx context.Context) ([]*tool, error) {
	hidden, err := d.visible().Tools(ctx)
	var all []*tool
	for _, t := range toolview.SearchDefinitions() {
		def := mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema}
		if t.Name == toolview.SearchTools {
			def.Description += " " + toolview.SearchPrompt(hidden)
		}
		if t.Name != toolview.CallTool {
			def.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: new(true)}
		}
		all = append(all, &tool{def: def, kind: modeTool})
	}
	return all, err
}

func (d *desk) callSearchTool(ctx context.Context, req *request, args json.RawMessage) (*mcp.CallToolResult, error) {
	var text string
	var err error
	switch req.Name() {
	case toolview.SearchTools:
		text, err = d.visible().RunSearch(ctx, args)
	case toolview.DescribeTool:
		text, err = d.visible().RunDescribe(args)
	default:
		var name string
		if name, args, err = toolview.Unwrap(args); err == nil {
			err = d.reachable(ctx, name)
		}
		if err == nil {
			return d.callNamed(ctx, req, name, args)
		}
	}
	if err != nil {
		return textResult(d.discreet(err).Error(), true), nil
	}
	return textResult(text, false), nil
}

// reachable returns an error, for a model to read, if a name is no visible tool's. A
// tool that is withheld or whose server is down is left to the call, which is audited.
func (d *desk) reachable(ctx context.Context, name string) error {
	_, err := d.visible().Lookup(name)
	if !errors.Is(err, client.ErrUnknownTool) || errors.Is(err, client.ErrDisconnected) {
		return nil
	}
	tools, _ := d.visible().Tools(ctx) // without them there is no hint
	return toolview.Hint(err, name, tools)
}
