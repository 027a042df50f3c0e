package main

import (
	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
)

// useCodeMode has the model call its tools from scripts.
func useCodeMode(opts *agent.Options) error {
	code, err := codemode.New(codemode.Options{})
	opts.Tools = append(opts.Tools, code)
	opts.Limits.Calls = 4000 // a script's calls count too, and its own limit should come first
	return err
}
