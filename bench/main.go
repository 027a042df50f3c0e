// Bench measures Patchbay beside mcp-go, the official Go SDK and the bare floor.
//
// Every measurement runs in two fresh processes, a client and a server, and every
// result is checked. A round measures each contender once, in an order that
// turns from round to round. Absolute rates drift with the machine, so the
// figure to read is the median of the ratios within rounds.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"time"

	"github.com/patchbay/patchbay/bench/internal/system"
	"github.com/patchbay/patchbay/mcp"
)

// jobVariable holds the job of a child process, and roleVariable which end it is.
const (
	jobVariable  = "BENCH_JOB"
	roleVariable = "BENCH_ROLE"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if role := os.Getenv(roleVariable); role != "" {
		return runChild(ctx, role)
	}
	var (
		rounds    = flag.Int("rounds", 7, "how many rounds")
		span      = flag.Duration("time", 500*time.Millisecond, "how long each measurement lasts")
		only      = flag.String("run", "", "a regular expression that selects the work")
		protocols = flag.String("protocols", mcp.Protocol20260728+","+mcp.Protocol20251125, "the revisions to measure")
		profile   = flag.String("profile", "", "a folder for CPU profiles of Patchbay's two processes")
		released  = flag.String("released", "", "a commit to measure this one against, in a table of its own")
	)
	flag.Parse()
	selected, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		return errors.Join(err, errors.New("-run needs a regular expression, and -rounds at least 1"))
	}
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	programs := newPrograms(ctx, dir, *released)
	for protocol := range strings.SplitSeq(*protocols, ",") {
		fmt.Printf("\n## %s, %d rounds of %s\n", protocol, *rounds, *span)
		base := job{Protocol: protocol, Span: *span, Profile: *profile}
		for _, t := range tables(*released != "") {
			header := t.header
			for _, row := range t.rows {
				if !selected.MatchString(row.name) {
					continue
				}
				if _, err := os.Stat(cataloguePath()); row.work.Payload == catalogue && err != nil {
					fmt.Printf("%s| %s | left out: it needs the outside test data |\n", header, row.name)
					header = ""
					continue
				}
				base.Work = row.work
				samples, err := interleave(ctx, programs, base, row.pairs, *rounds)
				if err != nil {
					return fmt.Errorf("%s: %w", row.name, err)
				}
				fmt.Printf("%s| %s | %s |\n", header, row.name, strings.Join(t.cells(samples), " | "))
				header = ""
			}
		}
	}
	return nil
}

// interleave returns, for each pair, its sample of each round.
func interleave(ctx context.Context, programs programs, base job, pairs []pair, rounds int) ([][]sample, error) {
	samples := make([][]sample, len(pairs))
	for round := range rounds {
		for n := range pairs {
			i := (n + round) % len(pairs)
			j := base
			j.Pair = pairs[i]
			if err := programs.equip(&j); err != nil {
				return nil, err
			}
			s, err := measureApart(ctx, j)
			if err != nil {
				return nil, fmt.Errorf("%+v: %w", j.Pair, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	return samples, nil
}

// measureApart runs a job's client in a process of its own.
func measureApart(ctx context.Context, j job) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, j.Span+3*time.Minute)
	defer cancel()
	encoded, err := json.Marshal(j)
	if err != nil {
		return s, err
	}
	self, err := os.Executable()
	if err != nil {
		return s, err
	}
	var out strings.Builder
	cmd := exec.CommandContext(ctx, cmp.Or(j.Program, self))
	cmd.Env = append(os.Environ(), roleVariable+"=client", jobVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	start := (*exec.Cmd).Start
	if j.Work.Pinned {
		start = system.StartPinned
	}
	if err := start(cmd); err != nil {
		return s, err
	}
	if err := cmd.Wait(); err != nil {
		return s, err
	}
	return s, json.Unmarshal([]byte(out.String()), &s)
}
