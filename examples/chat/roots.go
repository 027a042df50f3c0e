package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

func (c *chat) editRoots(_ context.Context, args string) error {
	verb, dir := cutWord(args)
	dir = typedPath(dir)
	switch before := len(c.roots.List()); {
	case verb == "add" && dir != "":
		if info, err := os.Stat(dir); err != nil {
			return err
		} else if !info.IsDir() {
			return fmt.Errorf("%s is not a folder", dir)
		}
		if err := c.roots.Add(dir); err != nil {
			return err
		}
	case verb == "remove" && dir != "":
		if err := c.roots.Remove(dir); err != nil {
			return err
		} else if len(c.roots.List()) == before {
			return fmt.Errorf("%s is not a root", dir)
		}
	case verb != "":
		return errors.New("usage: /roots [add|remove DIR]")
	}
	var rows [][]styled.Text
	for _, root := range c.roots.List() {
		rows = append(rows, []styled.Text{styled.Plain.Line(root.URI)})
	}
	c.table(rows, "There is no root. /roots add DIR tells the servers of a folder.")
	return nil
}

// typedPath does what a shell would have done to a path: quotes go, and ~ is home.
func typedPath(path string) string {
	if n := len(path); n > 1 && path[0] == path[n-1] && strings.ContainsRune(`"'`, rune(path[0])) {
		return path[1 : n-1]
	}
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}
