// Step measures what one step of an agent costs the process that runs it, beside
// Eino's ReAct agent.
//
// The model and the MCP server are stand-ins in other processes, the same for every
// contender. A measured turn is one step, with a streamed answer and three tool
// calls, and the request that closes the turn, which is answered with one word.
// Every turn is checked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"time"

	"github.com/patchbay/patchbay/bench/internal/system"
)

// A contender takes turns after a history that it was given when it was opened.
type contender interface {
	// prepare does what must precede each turn, and is not measured.
	prepare(ctx context.Context) error
	turn(ctx context.Context, onText func(string)) error
	Close() error
}

var contenders = []struct {
	name string
	open func(ctx context.Context, modelURL string, messages int) (contender, error)
}{{"Eino", openEino}, {"Patchbay", openAgent}, {"Patchbay, a thread on SQLite", openThread}}

// cost is that of one turn.
type cost struct{ cpu, allocations, bytes, firstToken float64 }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "step:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	switch os.Getenv(roleVariable) {
	case "model":
		return serveModel()
	case "tools":
		return serveTools(ctx)
	}
	rounds := flag.Int("rounds", 7, "how many rounds")
	turns := flag.Int("turns", 30, "how many turns each measurement takes")
	if flag.Parse(); min(*rounds, *turns) < 1 {
		return errors.New("-rounds and -turns must be at least 1")
	}
	url, stop, err := startModel()
	if err != nil {
		return err
	}
	defer stop()

	fmt.Print("| messages | contender | CPU | share of Eino's CPU | allocations | bytes | first token |\n|---|---|---|---|---|---|---|\n")
	for _, messages := range []int{10, 100, 1000} {
		costs := make([][]cost, len(contenders))
		for round := range *rounds {
			for n := range contenders {
				i := (n + round) % len(contenders)
				c, err := contenders[i].open(ctx, url, messages)
				if err != nil {
					return err
				}
				one, err := measure(ctx, c, *turns)
				if err := errors.Join(err, c.Close()); err != nil {
					return fmt.Errorf("%s at %d messages: %w", contenders[i].name, messages, err)
				}
				costs[i] = append(costs[i], one)
			}
		}
		for i, own := range costs {
			fmt.Printf("| %d | %s | %.2f ms | %.2f | %.0f | %.0f KiB | %.2f ms |\n", messages, contenders[i].name,
				median(*rounds, func(r int) float64 { return own[r].cpu })/1e6,
				median(*rounds, func(r int) float64 { return own[r].cpu / costs[0][r].cpu }),
				median(*rounds, func(r int) float64 { return own[r].allocations }),
				median(*rounds, func(r int) float64 { return own[r].bytes })/1024,
				median(*rounds, func(r int) float64 { return own[r].firstToken })/1e6)
		}
	}
	return nil
}

// measure returns the mean cost of a turn, after one to warm up. The time to the
// first token is the median.
func measure(ctx context.Context, c contender, turns int) (mean cost, err error) {
	costs := make([]cost, 1+turns)
	runtime.GC()
	for i := range costs {
		if costs[i], err = measureTurn(ctx, c); err != nil {
			return mean, err
		}
	}
	for _, one := range costs[1:] {
		mean.cpu += one.cpu / float64(turns)
		mean.allocations += one.allocations / float64(turns)
		mean.bytes += one.bytes / float64(turns)
	}
	mean.firstToken = median(turns, func(i int) float64 { return costs[1+i].firstToken })
	return mean, nil
}

func measureTurn(ctx context.Context, c contender) (one cost, err error) {
	if err := c.prepare(ctx); err != nil {
		return one, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	streamed, began, cpu := 0, time.Now(), system.CPUTime()
	err = c.turn(ctx, func(text string) {
		if streamed == 0 {
			one.firstToken = float64(time.Since(began))
		}
		streamed += len(text)
	})
	one.cpu = float64(system.CPUTime() - cpu)
	runtime.ReadMemStats(&after)
	one.allocations, one.bytes = float64(after.Mallocs-before.Mallocs), float64(after.TotalAlloc-before.TotalAlloc)
	if want := chunks*len(chunkText) + len(closingText); err == nil && streamed != want {
		err = fmt.Errorf("%d bytes were streamed, want %d", streamed, want)
	}
	return one, err
}

func median(n int, value func(i int) float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return (values[(n-1)/2] + values[n/2]) / 2
}
