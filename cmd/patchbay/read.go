package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func (a *app) readCommand() *cobra.Command {
	var raw bool
	cmd := a.target(&cobra.Command{
		Use:   "read [SERVER] URI",
		Short: "Read a resource",
		Long:  "Read a resource. Name its server if several have the URI, or if none lists it.",
		Example: `  patchbay read --config mcp.json docs://stats
  patchbay read --config mcp.json --raw fs file:///srv/logo.png > logo.png`,
	}, 1, 2, func(ctx context.Context, t *target, args []string) error {
		if raw && (a.json || isTerminal(a.stdout)) {
			return usageError("--raw is for a file or a pipe, and does not go with --json")
		}
		result, err := a.read(ctx, t, args)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(result)
		}
		for _, contents := range result.Contents {
			if err := a.printContents(contents, raw); err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Flags().BoolVar(&raw, "raw", false, "write the exact bytes, binary ones too")
	return cmd
}

func (a *app) read(ctx context.Context, t *target, args []string) (*mcp.ReadResourceResult, error) {
	server, uri := "", args[len(args)-1]
	if len(args) == 2 {
		server = args[0]
	}
	c, err := t.connect(ctx, only(server), a.askPerson)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := a.reportTrouble(c); err != nil {
		return nil, err
	}
	if all := c.Status(); server == "" && len(all) == 1 {
		server = all[0].Name // it may serve more than it lists
	}
	result, err := c.ReadResource(ctx, server, uri)
	if errors.Is(err, session.ErrAmbiguousResource) {
		return nil, usageError("%w; name one before the URI", err)
	}
	return result, err
}

func (a *app) printContents(contents mcp.ResourceContents, raw bool) error {
	if !raw {
		return a.printText(resourceText(contents))
	}
	data, err := contents.Bytes()
	if err != nil {
		return err
	}
	return a.write(data)
}
