package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

// completeWait is how long Tab waits for servers.
const completeWait = 2 * time.Second

// complete answers Tab at the main prompt. Here and below, a server that fails
// merely offers nothing.
func (c *chat) complete(ctx context.Context, text string) (start int, words []string) {
	ctx, cancel := context.WithTimeout(ctx, completeWait)
	defer cancel()
	if start, words = completeMention(ctx, text); len(words) > 0 || text != "" && text[0] != '/' {
		return start, words
	}
	name, args, hasArgs := strings.Cut(text, " ")
	for _, cmd := range c.commands() {
		if hasArgs && cmd.name == name && cmd.complete != nil {
			start, words = cmd.complete(ctx, args)
			return len(name) + 1 + start, words
		}
		if !hasArgs && strings.HasPrefix(cmd.name, name) {
			words = append(words, cmd.name)
		}
	}
	return 0, finish(words)
}

// withPrefix returns the words that start with prefix.
func withPrefix(words []string, prefix string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// finish puts a space after a sole candidate.
func finish(words []string) []string {
	if len(words) == 1 {
		words[0] += " "
	}
	return words
}

// lastWord completes the last word of args: from its start or else, so that "echo"
// finds "demo:echo", from anywhere in it.
func lastWord(args string, names []string) (start int, words []string) {
	if words = withPrefix(names, args); len(words) > 0 { // a name may hold spaces
		return 0, finish(words)
	}
	start = strings.LastIndexByte(args, ' ') + 1
	if words = withPrefix(names, args[start:]); len(words) == 0 {
		words = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, args[start:]) })
	}
	return start, finish(words)
}

func (c *chat) completeServer(_ context.Context, args string) (int, []string) {
	return lastWord(args, c.serverNames())
}

func (c *chat) completeTool(ctx context.Context, args string) (int, []string) {
	return lastWord(args, c.toolNames(ctx))
}

func (c *chat) completeResource(ctx context.Context, args string) (int, []string) {
	resources, _ := c.session.Resources(ctx)
	var uris []string
	for _, r := range resources {
		uris = append(uris, r.URI)
	}
	return lastWord(args, uris)
}

// completePrompt completes a prompt's name, then its keys, and asks its server for values.
func (c *chat) completePrompt(ctx context.Context, args string) (start int, words []string) {
	prompts, _ := c.session.Prompts(ctx)
	names := promptNames(prompts)
	name, _ := cutName(args, names)
	at := slices.Index(names, name)
	if at < 0 || name == args {
		return lastWord(args, names)
	}
	start = max(strings.LastIndexByte(args, ' ')+1, len(name))
	key, value, hasValue := strings.Cut(args[start:], "=")
	if !hasValue {
		for _, arg := range prompts[at].Arguments {
			words = append(words, arg.Name+"=")
		}
		return start, withPrefix(words, key)
	}
	given, _ := parsePairs(strings.TrimSpace(args[len(name):start]))
	result, err := c.session.Complete(ctx, "", mcp.CompleteParams{
		Ref:      mcp.Reference{Type: mcp.RefPrompt, Name: name},
		Argument: mcp.CompleteArgument{Name: key, Value: value},
		Context:  &mcp.CompleteContext{Arguments: given},
	})
	if err != nil {
		return 0, nil
	}
	return len(args) - len(value), finish(result.Completion.Values)
}

func completeRoots(ctx context.Context, args string) (int, []string) {
	verb, path, hasPath := strings.Cut(args, " ")
	if !hasPath {
		return lastWord(args, []string{"add", "remove"})
	}
	start, words := completePath(ctx, path)
	return len(verb) + 1 + start, words
}

func completePath(_ context.Context, path string) (start int, words []string) {
	dir, base := filepath.Split(path)
	entries, _ := os.ReadDir(filepath.Clean(typedPath(dir)))
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += string(filepath.Separator)
		}
		words = append(words, name)
	}
	return len(dir), withPrefix(words, base)
}
