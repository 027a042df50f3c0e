package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// firstScored is the first revision for which the suite lists requirements.
	firstScored  = "2025-11-25"
	suiteTimeout = 10 * time.Minute
)

// suite is the arguments with which Node runs the official suite.
type suite []string

func findSuite(ctx context.Context) (suite, error) {
	version, err := exec.CommandContext(ctx, "node", "--version").Output()
	var major int
	if _, scanErr := fmt.Sscanf(string(version), "v%d", &major); err != nil || scanErr != nil || major < 22 {
		return nil, fmt.Errorf("the suite needs Node 22 or later on PATH (found %q)", strings.TrimSpace(string(version)))
	}
	script := filepath.Join("test", "conformance", "node_modules", "@modelcontextprotocol", "conformance", "dist", "index.js")
	if _, err := os.Stat(script); err != nil {
		return nil, fmt.Errorf("run this from the repository's root, after npm ci in test/conformance: %w", err)
	}
	guard, err := filepath.Abs(cmp.Or(os.Getenv("PATCHBAY_LOOPBACK"), filepath.Join("..", "shared", "tools", "loopback.cjs")))
	if err == nil {
		_, err = os.Stat(guard)
	}
	if err != nil {
		return nil, fmt.Errorf("the script that keeps the suite on loopback is missing (set PATCHBAY_LOOPBACK): %w", err)
	}
	return suite{"--require", guard, script}, nil
}

func (s suite) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "node", slices.Concat(s, args)...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func selection(revision string) []string {
	if revision < firstScored {
		return []string{"--spec-version", revision}
	}
	return []string{"--requirements", revision}
}

// A scenario is one that the suite says it will run.
type scenario struct {
	name   string
	scored bool
}

// list asks the suite what it will run, so that a scenario which leaves no
// result is a failure and not merely absent.
func (s suite) list(ctx context.Context, side, revision string) ([]scenario, error) {
	output, err := s.command(ctx, append([]string{"list", "--" + side}, selection(revision)...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the scenarios: %w", err)
	}
	scenarios := parseList(string(output), side)
	if len(scenarios) == 0 {
		return nil, fmt.Errorf("the suite lists no %s scenario for %s", side, revision)
	}
	return scenarios, nil
}

func parseList(output, side string) []scenario {
	var scenarios []scenario
	var heading string
	for line := range strings.Lines(output) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case line[0] != ' ':
			heading = strings.ToLower(fields[0] + " " + fields[1])
		case fields[0] != "-":
		case heading == side+" scenarios":
			scenarios = append(scenarios, scenario{name: fields[1], scored: true})
		case slices.Contains(fields, "["+side+"]"):
			scenarios = append(scenarios, scenario{name: fields[1]})
		}
	}
	return scenarios
}

// run leaves the suite's results in dir and its output beside it. The suite's
// own verdict is ignored, since a program that does nothing can pass it.
func (s suite) run(ctx context.Context, side, revision string, target []string, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, suiteTimeout)
	defer cancel()
	args := slices.Concat([]string{side, "-o", dir}, target, selection(revision))
	if revision < firstScored {
		args = append(args, "--suite", "all")
	}
	log, err := os.Create(dir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = log, log
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		return fmt.Errorf("running the suite (see %s): %w", log.Name(), cmp.Or(ctx.Err(), err))
	}
	return nil
}
