package agent

import "sync"

// A desk is where running calls hand work to their turn's goroutine, which alone
// touches the state, the store and the program's callbacks.
type desk struct {
	mu   sync.Mutex
	jobs []func()
	bell chan struct{} // holds one ring
}

// post has f run after the jobs that were posted before it. It never blocks.
func (d *desk) post(f func()) {
	d.mu.Lock()
	d.jobs = append(d.jobs, f)
	d.mu.Unlock()
	select {
	case d.bell <- struct{}{}:
	default:
	}
}

// do is post, and waits until f has run.
func (d *desk) do(f func()) {
	done := make(chan struct{})
	d.post(func() { defer close(done); f() })
	<-done
}

// serve runs jobs for as long as busy says. A job's panic goes to failed, since
// calls are still running and must be waited for.
func (d *desk) serve(busy func() bool, failed func(error)) {
	for busy() {
		<-d.bell
		d.mu.Lock()
		jobs := d.jobs
		d.jobs = nil
		d.mu.Unlock()
		for _, job := range jobs {
			if err := guard("a turn", func() error { job(); return nil }); err != nil {
				failed(err)
			}
		}
	}
}
