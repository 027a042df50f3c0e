package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/bench/internal/system"
)

// sample is the outcome of one measurement. Costs are the client's, for each call.
type sample struct {
	Rate          float64 // calls a second
	P50, P99, CPU time.Duration
	Allocs, Bytes float64
}

func runChild(ctx context.Context, role string) error {
	var j job
	if err := json.Unmarshal([]byte(os.Getenv(jobVariable)), &j); err != nil {
		return err
	}
	var err error
	if j.text, err = j.Work.Payload.text(max(j.Work.Send, j.Work.Receive)); err != nil {
		return err
	}
	if j.Profile != "" && !j.Pair.Released && j.Pair.Client == ours {
		file, err := os.Create(filepath.Join(j.Profile, role+".pprof"))
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if role == "server" {
		return serve(ctx, j)
	}
	s, err := measure(ctx, j)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(s)
}

// serve runs a server until its standard input ends.
func serve(ctx context.Context, j job) error {
	c := contenderNamed(j.Pair.Server)
	if !j.Work.HTTP {
		return c.serveStdio(ctx, j)
	}
	handler, err := c.handler(j)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	srv := &http.Server{Handler: handler}
	defer srv.Close()
	go srv.Serve(listener) //nolint:errcheck // a failure shows in the client
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// serverCommand returns the command that starts the server of this process's job.
func serverCommand() *exec.Cmd {
	self, _ := os.Executable() // the parent has found it
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"=server"), os.Stderr
	return cmd
}

// startServer starts the server on pipes. Stop waits for it to end.
func startServer() (in io.WriteCloser, out *bufio.Reader, stop func() error, err error) {
	cmd := serverCommand()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, nil, err
	}
	stop = func() error {
		stdin.Close()
		return cmd.Wait()
	}
	return stdin, bufio.NewReaderSize(stdout, 64<<10), stop, cmd.Start()
}

func measure(ctx context.Context, j job) (sample, error) {
	url := ""
	if j.Work.HTTP {
		_, out, stop, err := startServer()
		if err != nil {
			return sample{}, err
		}
		defer stop() //nolint:errcheck // the measurement is over by then
		if url, err = out.ReadString('\n'); err != nil {
			return sample{}, err
		}
	}
	c, err := contenderNamed(j.Pair.Client).connect(ctx, j, strings.TrimSpace(url))
	if err != nil {
		return sample{}, err
	}
	defer c.Close()
	step := j.Work.step(c, j.text)
	if _, err := repeat(ctx, step, j.Work.InFlight, j.Span/4); err != nil {
		return sample{}, err
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began, cpu := time.Now(), system.CPUTime()
	times, err := repeat(ctx, step, j.Work.InFlight, j.Span)
	elapsed, cpu := time.Since(began), system.CPUTime()-cpu
	if runtime.ReadMemStats(&after); err != nil {
		return sample{}, err
	}
	all := slices.Concat(times...)
	slices.Sort(all)
	n := len(all)
	return sample{
		Rate: float64(n) / elapsed.Seconds(), P50: all[n/2], P99: all[n*99/100], CPU: cpu / time.Duration(n),
		Allocs: float64(after.Mallocs-before.Mallocs) / float64(n), Bytes: float64(after.TotalAlloc-before.TotalAlloc) / float64(n),
	}, nil
}

// repeat runs step on several goroutines for span, and twice at least. It returns
// the time that each run took.
func repeat(ctx context.Context, step func(context.Context) error, goroutines int, span time.Duration) ([][]time.Duration, error) {
	times := make([][]time.Duration, max(goroutines, 1))
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := range times {
		group.Go(func() error {
			var own []time.Duration
			for last := time.Since(began); last < span || len(own) < 2; {
				if err := step(ctx); err != nil {
					return err
				}
				now := time.Since(began)
				own, last = append(own, now-last), now
			}
			times[i] = own
			return nil
		})
	}
	return times, group.Wait()
}
