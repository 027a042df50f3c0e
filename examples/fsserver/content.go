package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const (
	minRead  = utf8.UTFMax // so that a piece holds a whole character
	maxLinks = 8           // as many as os.Root follows
)

type readInput struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset,omitempty" jsonschema:"the byte to start at"`
	Length int64  `json:"length,omitempty" jsonschema:"the most bytes to read"`
}

type piece struct {
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"the content is not text, and is in base64"`
	Size    int64  `json:"size" jsonschema:"of the whole file"`
	Next    int64  `json:"next,omitempty" jsonschema:"the offset to go on from, if there is more"`
}

func (f *files) read(_ context.Context, req *server.Request, in readInput) (piece, error) {
	if in.Offset < 0 || in.Length < 0 {
		return piece{}, errors.New("the offset and the length cannot be negative")
	}
	root, name, err := f.open(req, in.Path)
	if err != nil {
		return piece{}, err
	}
	defer root.Close()
	file, info, err := openAs(root, name, "file")
	if err != nil {
		return piece{}, err
	}
	defer file.Close()
	if in.Length == 0 || in.Length > f.maxBytes {
		in.Length = f.maxBytes
	}
	data, err := io.ReadAll(io.NewSectionReader(file, in.Offset, in.Length))
	if err != nil {
		return piece{}, err
	}

	out, text := piece{Size: info.Size()}, data
	more := len(data) > 0 && in.Offset+int64(len(data)) < out.Size
	if more {
		text = wholeCharacters(data)
	}
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		data, out.Content = text, string(text)
	} else {
		out.Content, out.Base64 = base64.StdEncoding.EncodeToString(data), true
	}
	if more {
		out.Next = in.Offset + int64(len(data))
	}
	return out, nil
}

// wholeCharacters leaves a character that was cut in two for the next piece.
func wholeCharacters(data []byte) []byte {
	for i := len(data) - 1; i > 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}

type writeInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"the content is in base64"`
}

func (f *files) write(_ context.Context, req *server.Request, in writeInput) (_ string, err error) {
	data := []byte(in.Content)
	if in.Base64 {
		if data, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return "", err
		}
	}
	if int64(len(data)) > f.maxBytes {
		return "", &mcp.LimitError{Limit: "bytes in one write (--max-bytes)", Max: f.maxBytes}
	}
	root, name, err := f.open(req, in.Path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	name, old, err := destination(root, name)
	if err == nil {
		err = replace(root, name, old, data)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(data), in.Path), nil
}

// destination returns the name that a write must replace, which for a link is its
// target, and the file that is there now, if any. A target outside is the root's
// to refuse, whether it exists or not.
func destination(root *os.Root, name string) (string, fs.FileInfo, error) {
	for range maxLinks + 1 {
		info, err := root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return name, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular() && info.Mode()&0o200 == 0: // a rename would not mind
			return "", nil, fmt.Errorf("%s is marked read-only", name)
		case info.Mode()&fs.ModeSymlink == 0:
			return name, info, checkType(name, info, "file")
		}
		target, err := root.Readlink(name)
		if err != nil {
			return "", nil, err
		}
		if filepath.IsAbs(target) {
			return "", nil, fmt.Errorf("%s is a link to an absolute path, which escapes from its directory", name)
		}
		dir, _ := filepath.Split(name)
		name = dir + target
	}
	return "", nil, fmt.Errorf("%s: too many links", name)
}

// replace writes beside name and renames, so that a failure loses nothing and a
// reader never sees half a file.
func replace(root *os.Root, name string, old fs.FileInfo, data []byte) error {
	dir, base := filepath.Split(name)
	if base == "" || base == "." || base == ".." {
		return fmt.Errorf("%s does not name a file", name)
	}
	if err := root.MkdirAll(dir+".", 0o777); err != nil {
		return err
	}
	temporary, mode := dir+".fsserver-"+rand.Text(), fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && old != nil {
		err = file.Chmod(mode) // which the umask has narrowed
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(temporary))
	}
	return nil
}
