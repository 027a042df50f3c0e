// Package worker runs jobs on reused goroutines, whose stacks have already
// grown to what the jobs need.
package worker

import (
	"sync"
	"time"
)

// linger is how long idle workers are kept.
const linger = 2 * time.Second

// A Job is a piece of work. It is an interface so that starting one need not
// allocate a closure.
type Job interface{ Run() }

// Func makes a Job of a function.
type Func func()

// Run calls f.
func (f Func) Run() { f() }

// Pool runs each job at once, on an idle worker or else on a new one, so a slow
// job stalls no other. The zero Pool is ready for use.
type Pool struct {
	mu      sync.Mutex
	idle    []chan Job // the last one has the warmest stack
	sweeper *time.Timer
	closed  bool
	workers sync.WaitGroup
}

// Go starts job, unless the pool is closed, and reports whether it did.
func (p *Pool) Go(job Job) bool {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return false
	}
	if n := len(p.idle); n > 0 {
		next := p.idle[n-1]
		p.idle = p.idle[:n-1]
		p.mu.Unlock()
		next <- job
		return true
	}
	p.workers.Add(1)
	p.mu.Unlock()
	go p.work(job)
	return true
}

func (p *Pool) work(job Job) {
	defer p.workers.Done()
	next := make(chan Job, 1)
	for ; job != nil; job = <-next {
		job.Run()
		p.mu.Lock()
		if p.closed {
			p.mu.Unlock()
			return
		}
		p.idle = append(p.idle, next)
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(linger, p.dismiss)
		}
		p.mu.Unlock()
	}
}

// dismiss ends the idle workers.
func (p *Pool) dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, next := range p.idle {
		close(next)
	}
	p.idle = nil
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
}

// Close refuses further jobs and waits for the running ones.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dismiss()
	p.workers.Wait()
}
