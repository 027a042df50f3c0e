// Soak keeps a host under paced load over stdio and HTTP on loopback, while
// servers are killed, Sessions are opened and closed, and users come and go in
// threads, scripts and a gateway. It prints what the host, and a server that lives
// throughout, hold after each round, and exits with status 1 if that grows. It
// needs a Unix system.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/patchbay/patchbay/agent/codemode"
)

// rounds is how often the load rests for a measurement.
const rounds = 20

func main() {
	codemode.Main()
	length := flag.Duration("time", 10*time.Minute, "how long to keep up the load")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	switch role := os.Getenv(roleVariable); {
	case role != "":
		err = serve(ctx, role)
	case flag.NArg() > 0 || *length < rounds*time.Second:
		fmt.Fprintf(os.Stderr, "usage: soak [-time D], where D is at least %ds\n", rounds)
		os.Exit(2)
	default:
		err = soak(ctx, *length, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(ctx context.Context, length time.Duration, out io.Writer) error {
	r, err := newRig(ctx)
	if err != nil {
		return err
	}
	defer r.close()
	r.prime(ctx)
	samples := make([]sample, 0, rounds)
	fmt.Fprintln(out, heading)
	for round := 1; round <= rounds; round++ {
		p99 := r.load(ctx, length/rounds)
		s, err := r.measure(ctx)
		if err != nil {
			return fmt.Errorf("after round %d: %w", round, err)
		}
		s.p99 = p99
		samples = append(samples, s)
		fmt.Fprintf(out, "%5d %s\n", round, s)
	}
	fmt.Fprintf(out, "\n%d calls, of which %d failed with a killed server; %d kills; %d Sessions\n", r.calls.Load(), r.lost.Load(), r.kills.Load(), r.sessions.Load())
	fmt.Fprintf(out, "%d turns with a script; %d users and %d reloads at the gateway\n\n", r.service.turns.Load(), r.service.visits.Load(), r.service.reloads.Load())
	return judge(samples, r.faults(), out)
}
