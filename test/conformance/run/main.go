// Run builds the conformance programs, runs the pinned official suite against
// them, and judges the results itself.
//
//	go run ./test/conformance/run [flags] [client] [server] [gateway]
//
// It is run from the repository's root, after "npm ci" in test/conformance,
// with Node 22 or later on PATH. With no argument it tests all three. The gateway
// is "patchbay serve" in front of the server, and takes the server's scenarios. It
// exits with 1 unless every scenario of every supported feature passes.
//
// Node preloads the script at $PATCHBAY_LOOPBACK, by default
// ../shared/tools/loopback.cjs, which keeps the suite's traffic on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var (
	sides     = []string{"client", "server", "gateway"}
	revisions = []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}
)

type config struct {
	sides, revisions []string
	url, out         string
}

func main() {
	cfg, err := parseArgs(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, cfg)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func parseArgs(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("run", flag.ExitOnError)
	flags.StringVar(&cfg.url, "url", "", "test the server at this loopback `URL` in place of ours")
	flags.StringVar(&cfg.out, "o", filepath.Join(".cache", "conformance"), "keep each run's results in a folder under `DIR`")
	list := flags.String("revisions", strings.Join(revisions, ","), "the revisions to test")
	for {
		_ = flags.Parse(args) // it exits on an error
		if flags.NArg() == 0 {
			break
		}
		if !slices.Contains(sides, flags.Arg(0)) {
			return cfg, fmt.Errorf("%q is not client, server or gateway", flags.Arg(0))
		}
		cfg.sides, args = append(cfg.sides, flags.Arg(0)), flags.Args()[1:]
	}
	cfg.revisions = strings.Split(*list, ",")
	for _, revision := range cfg.revisions {
		if !slices.Contains(revisions, revision) {
			return cfg, fmt.Errorf("the suite has nothing for revision %q", revision)
		}
	}
	switch {
	case cfg.sides == nil && cfg.url != "":
		cfg.sides = []string{"server"}
	case cfg.sides == nil:
		cfg.sides = sides
	case cfg.url != "" && !slices.Contains(cfg.sides, "server"):
		return cfg, errors.New("-url is for the server side")
	}
	return cfg, nil
}

func run(ctx context.Context, cfg config) error {
	s, err := findSuite(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.out, 0o755); err != nil {
		return err
	}
	// A new folder, so that no earlier result can count.
	out, err := os.MkdirTemp(cfg.out, "run-")
	if err != nil {
		return err
	}
	var reports []report
	for _, side := range cfg.sides {
		some, err := runSide(ctx, s, cfg, side, out)
		if err != nil {
			return err
		}
		reports = append(reports, some...)
	}
	if failures := printReports(os.Stdout, reports); failures > 0 {
		return fmt.Errorf("%d scenarios failed; their results are in %s", failures, out)
	}
	fmt.Println("The results are in", out)
	return nil
}

// runSide tests one side at every revision. One server process serves them all.
func runSide(ctx context.Context, s suite, cfg config, side, out string) ([]report, error) {
	target := []string{"--url", cfg.url}
	if side != "server" || cfg.url == "" {
		program, err := build(ctx, "./test/conformance/"+role(side), out)
		if err != nil {
			return nil, err
		}
		defer os.Remove(program)
		// The suite splits the command at spaces and hands it to a shell.
		target = []string{"--command", `"` + program + `"`, "--timeout", "120000"}
		command := func(addr string) []string { return []string{program, "-http", addr} }
		if side == "gateway" {
			gateway, err := build(ctx, "./cmd/patchbay", out)
			if err != nil {
				return nil, err
			}
			defer os.Remove(gateway)
			command = func(addr string) []string {
				return []string{gateway, "serve", "--http", addr, "--unprefixed", "--start-wait", "1m", "--", program}
			}
		}
		if side != "client" {
			url, stop, err := startServer(ctx, command, filepath.Join(out, side+".log"))
			if err != nil {
				return nil, err
			}
			defer stop()
			target = []string{"--url", url}
		}
	}
	var reports []report
	for _, revision := range cfg.revisions {
		fmt.Fprintf(os.Stderr, "conformance: %s %s\n", side, revision)
		scenarios, err := s.list(ctx, role(side), revision)
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(out, side+"-"+revision)
		if err := s.run(ctx, role(side), revision, target, dir); err != nil {
			return nil, err
		}
		if revision == skillsRevision && side != "gateway" { // which relays a skill's files, but not its entry
			skills, err := s.runSkills(ctx, side, target, dir)
			if err != nil {
				return nil, err
			}
			scenarios = append(scenarios, skills...)
		}
		reports = append(reports, judge(side, revision, scenarios, dir))
	}
	return reports, nil
}

// role returns what the suite takes a side for.
func role(side string) string {
	if side == "gateway" {
		return "server"
	}
	return side
}
