//go:build !linux

package line

import (
	"io"
	"os"
)

// Pollable returns nil: on this platform f is used as it is.
func Pollable(*os.File, bool) *os.File { return nil }

func fastReader(src io.Reader) io.Reader { return src }

func tryWriter(io.Writer) func([]byte) (int, error) { return nil }
