package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
)

func checkDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	return err
}

// reach returns the directories that a request may use. A client's roots never
// widen what the operator gave, and are asked for anew so that one that was
// withdrawn is out of reach at once.
func (f *files) reach(req *server.Request) ([]string, error) {
	if len(f.dirs) > 0 {
		return f.dirs, nil
	}
	// The first run of a handler ends here. It is run again with the answer.
	list, err := req.Roots("roots")
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	var dirs []string
	for _, root := range list {
		if dir, err := roots.Path(root.URI); err == nil && checkDir(dir) == nil {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, errors.New("no directory is in reach: name one on the server's command line, or among the client's roots")
	}
	return dirs, nil
}

// open returns the directory that path belongs to, which the caller must close,
// and its name in there. It only chooses: it is the os.Root that confines.
func (f *files) open(req *server.Request, path string) (root *os.Root, name string, err error) {
	dirs, err := f.reach(req)
	if err != nil {
		return nil, "", err
	}
	dir, name := dirs[0], cmp.Or(filepath.FromSlash(path), ".")
	if filepath.IsAbs(path) {
		if dir, name = locate(dirs, path); dir == "" {
			return nil, "", fmt.Errorf("%q is outside the directories in reach, which are %q", path, dirs)
		}
	}
	root, err = os.OpenRoot(dir)
	return root, name, err
}

// locate finds the outermost directory that holds an absolute path, under the
// name that the directory was given by or under its real one.
func locate(dirs []string, path string) (dir, name string) {
	for _, d := range dirs {
		resolved, _ := filepath.EvalSymlinks(d) // empty, and so no match, if it is gone
		for _, base := range []string{d, resolved} {
			if rel, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(rel) && (name == "" || name == "." || len(rel) > len(name)) {
				dir, name = d, rel
			}
		}
	}
	return dir, name
}
