package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := a.target(&cobra.Command{
		Use:   "search [QUERY]",
		Short: "Find the tools that fit a task",
		Long:  "Rank the tools against a query in plain words. Without one, each line of standard input is a query.",
		Example: `  patchbay search --config mcp.json "rename a file"
  patchbay search --config mcp.json --limit 5 --json < queries.txt`,
	}, 0, -1, func(ctx context.Context, t *target, args []string) error {
		if limit < 1 {
			return usageError("--limit must be at least 1")
		}
		c, err := t.connect(ctx)
		if err != nil {
			return err
		}
		defer c.Close()
		if err := a.reportTrouble(c); err != nil {
			return err
		}
		if len(args) > 0 {
			return a.search(ctx, c, strings.Join(args, " "), limit)
		}
		return a.searchEachLine(ctx, c, limit)
	})
	cmd.Flags().IntVar(&limit, "limit", 10, "show at most `N` tools for a query")
	return cmd
}

func (a *app) searchEachLine(ctx context.Context, c *connection, limit int) error {
	in := bufio.NewReader(a.stdin)
	for {
		line, err := interruptible(ctx, func() (string, error) { return in.ReadString('\n') })
		if err != nil && !errors.Is(err, io.EOF) {
			return usageError("standard input: %w", err)
		}
		if line == "" {
			return nil
		}
		query := strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff")
		if !a.json {
			if err := a.printText("# " + query); err != nil {
				return err
			}
		}
		if err := a.search(ctx, c, query, limit); err != nil {
			return err
		}
	}
}

func (a *app) search(ctx context.Context, c *connection, query string, limit int) error {
	matches, err := c.Search(ctx, query, limit)
	if err != nil {
		return err
	}
	type hit struct {
		Name  string  `json:"name"`
		Score float64 `json:"score"`
	}
	out := struct {
		Query string `json:"query"`
		Tools []hit  `json:"tools"`
	}{query, []hit{}}
	var rows [][]string
	for _, m := range matches {
		out.Tools = append(out.Tools, hit{m.Tool.QualifiedName, m.Score})
		rows = append(rows, []string{m.Tool.QualifiedName, fmt.Sprintf("%5.1f", m.Score), summary(m.Tool.Description)})
	}
	return a.printList(out, "tool matches", []string{"TOOL", "SCORE", "DESCRIPTION"}, rows)
}
