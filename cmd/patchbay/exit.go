package main

import "fmt"

// The exit codes, on which scripts rely.
const (
	exitFailed   = 1 // a tool error or a failed check
	exitUsage    = 2 // the command line or the config
	exitProtocol = 3 // also any error that names no code
	exitCanceled = 130
)

// An exitError ends the program with a code. If err is nil, the command has
// already said what happened.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit code ", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

func usageError(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func failure(format string, args ...any) error {
	return &exitError{exitFailed, fmt.Errorf(format, args...)}
}
