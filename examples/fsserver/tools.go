package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const pageSize = 1000

// openFlags keeps a named pipe that was put in a file's place from blocking the open.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK

// files is the state of the tools, which never changes.
type files struct {
	dirs     []string // absolute; if empty, the client's roots
	readOnly bool
	maxBytes int64
}

func (f *files) addTools(srv *server.Server) error {
	harmless := &mcp.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)}
	err := errors.Join(
		server.AddTool(srv, mcp.Tool{Name: "list", Description: "List a directory, sorted by name", Annotations: harmless}, f.list),
		server.AddTool(srv, mcp.Tool{Name: "stat", Description: "Give the type, size and time of a file, directory or link", Annotations: harmless}, f.stat),
		server.AddTool(srv, mcp.Tool{Name: "read", Description: "Read a file, or one piece of a large one", Annotations: harmless}, f.read),
	)
	if err != nil || f.readOnly {
		return err
	}
	return server.AddTool(srv, mcp.Tool{
		Name: "write", Description: "Create or replace a file, and the directories above it",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: new(false), DestructiveHint: new(true), IdempotentHint: new(true), OpenWorldHint: new(false)},
	}, f.write)
}

type entry struct {
	Name     string `json:"name"`
	Type     string `json:"type" jsonschema:"file, directory, symlink or special"`
	Size     int64  `json:"size"`
	Modified string `json:"modified,omitempty"`
}

func describe(info fs.FileInfo) entry {
	e := entry{Name: info.Name(), Type: "special", Modified: info.ModTime().UTC().Format(time.RFC3339)}
	switch mode := info.Mode(); {
	case mode.IsRegular():
		e.Type, e.Size = "file", info.Size()
	case mode.IsDir():
		e.Type = "directory"
	case mode&fs.ModeSymlink != 0:
		e.Type = "symlink"
	}
	return e
}

type statInput struct {
	Path string `json:"path"`
}

// stat describes a link itself, and so tells nothing of what lies outside.
func (f *files) stat(_ context.Context, req *server.Request, in statInput) (entry, error) {
	root, name, err := f.open(req, in.Path)
	if err != nil {
		return entry{}, err
	}
	defer root.Close()
	info, err := root.Lstat(name)
	if err != nil {
		return entry{}, err
	}
	return describe(info), nil
}

type listInput struct {
	Path  string `json:"path,omitempty" jsonschema:"leave out to see the directories in reach"`
	After string `json:"after,omitempty" jsonschema:"the next of the page before"`
}

type listing struct {
	Entries []entry `json:"entries"`
	Next    string  `json:"next,omitempty" jsonschema:"set if there is more"`
}

func (f *files) list(_ context.Context, req *server.Request, in listInput) (out listing, err error) {
	out.Entries = []entry{}
	if in.Path == "" {
		dirs, err := f.reach(req)
		for _, dir := range dirs {
			out.Entries = append(out.Entries, entry{Name: dir, Type: "directory"})
		}
		return out, err
	}
	root, name, err := f.open(req, in.Path)
	if err != nil {
		return out, err
	}
	defer root.Close()
	dir, _, err := openAs(root, name, "directory")
	if err != nil {
		return out, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return out, err
	}
	names = slices.DeleteFunc(names, func(n string) bool { return n <= in.After })
	if slices.Sort(names); len(names) > pageSize {
		names, out.Next = names[:pageSize], names[pageSize-1]
	}
	for _, n := range names {
		// Not filepath.Join, which would drop "link/.." without following the link.
		info, err := root.Lstat(name + string(filepath.Separator) + n)
		if err == nil {
			out.Entries = append(out.Entries, describe(info))
		} else if !errors.Is(err, fs.ErrNotExist) { // removed meanwhile
			return out, err
		}
	}
	return out, nil
}

// openAs opens name for reading if it is of the wanted type. It looks first, since
// to open a device can have effects, and again afterwards, in case of a swap.
func openAs(root *os.Root, name, want string) (*os.File, fs.FileInfo, error) {
	check := func(info fs.FileInfo, err error) (fs.FileInfo, error) {
		if err != nil {
			return nil, err
		}
		return info, checkType(name, info, want)
	}
	if _, err := check(root.Stat(name)); err != nil {
		return nil, nil, err
	}
	file, err := root.OpenFile(name, openFlags, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := check(file.Stat())
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkType(name string, info fs.FileInfo, want string) error {
	if got := describe(info).Type; got != want {
		return errors.New(name + " is not a " + want + ": its type is " + got)
	}
	return nil
}
