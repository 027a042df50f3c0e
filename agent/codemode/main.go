// Package codemode lets a model compose tools in a script.
package codemode

import "github.com/patchbay/patchbay/internal/script/worker"

// Main must be the first thing that main does in a program that runs scripts,
// and the first thing that TestMain does in its tests.
//
// Each script runs in a worker, which is the program's own binary started again.
// In a worker Main runs the script and never returns. Otherwise it returns at once.
func Main() { worker.Main() }
