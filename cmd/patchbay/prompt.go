package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) promptCommand() *cobra.Command {
	return a.target(&cobra.Command{
		Use:   "prompt PROMPT [NAME=VALUE... | JSON]",
		Short: "Fill in a prompt and print its messages",
		Example: `  patchbay prompt --config mcp.json git:review branch=main
  patchbay prompt --config mcp.json git:review '{"branch":"main"}'`,
	}, 1, -1, a.getPrompt)
}

func (a *app) getPrompt(ctx context.Context, t *target, args []string) error {
	arguments, err := promptArguments(args[1:])
	if err != nil {
		return err
	}
	c, err := t.connect(ctx, only(serverOf(args[0])), a.askPerson)
	if err != nil {
		return err
	}
	defer c.Close()
	prompts, err := c.Prompts(ctx)
	if err == nil {
		err = a.reportTrouble(c)
	}
	if err != nil {
		return err
	}
	var names []string
	for _, p := range prompts {
		names = append(names, p.QualifiedName)
	}
	name, err := qualify(args[0], names)
	if err != nil {
		return err
	}
	result, err := c.GetPrompt(ctx, name, arguments)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(result)
	}
	var messages []string
	for _, m := range result.Messages {
		messages = append(messages, string(m.Role)+": "+contentText(m.Content))
	}
	return a.printText(strings.Join(messages, "\n\n"))
}

func promptArguments(args []string) (map[string]string, error) {
	arguments := map[string]string{}
	if len(args) == 1 && strings.HasPrefix(strings.TrimSpace(args[0]), "{") {
		if err := json.Unmarshal([]byte(args[0]), &arguments); err != nil {
			return nil, usageError("the arguments are not a JSON object of strings: %w", err)
		}
		return arguments, nil
	}
	for _, pair := range args {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usageError("the argument %q is not of the form NAME=VALUE", pair)
		}
		arguments[name] = value
	}
	return arguments, nil
}
