package line

import (
	"context"
	"io"
	"runtime"
	"sync"
)

const (
	keepSize  = 16 << 10 // the largest buffer that an idle Writer keeps
	highWater = 4 << 20  // with this much unwritten, a Writer is full
)

// large holds spare memory only; the garbage collector empties it.
var large sync.Pool

// Writer writes lines without ever blocking its callers. Where the stream allows
// it the sender writes by itself; what does not fit at once is left to a
// goroutine. Lines sent meanwhile go out together. It is safe for concurrent use.
type Writer struct {
	dst     io.Writer
	try     func([]byte) (int, error) // writes what fits at once; may be nil
	onError func(error)

	mu        sync.Mutex
	queue     []byte        // lines that nobody is writing yet
	spare     []byte        // the next queue
	unwritten int           // the bytes in queue and in the hands of the writer
	writing   bool          // someone has taken on emptying the queue
	changed   chan struct{} // if set, closed when unwritten drops or err is set
	err       error
	drainer   sync.WaitGroup
}

// NewWriter returns a Writer to dst. If a write fails, onError is called once,
// perhaps from within Send; it must not block.
func NewWriter(dst io.Writer, onError func(error)) *Writer {
	return &Writer{dst: dst, try: tryWriter(dst), onError: onError}
}

// Send queues a copy of data and a newline. An error means that the line was not
// written whole, and never will be.
func (w *Writer) Send(data []byte) error { return w.send(data, false) }

// SendBusy is Send for a connection with many requests under way: before it
// writes, it lets other goroutines add their lines, which saves system calls.
func (w *Writer) SendBusy(data []byte) error { return w.send(data, true) }

func (w *Writer) send(data []byte, yield bool) error {
	w.mu.Lock()
	if err := w.err; err != nil {
		w.mu.Unlock()
		return err
	}
	w.queue = append(append(grow(w.queue, len(data)+1), data...), '\n')
	w.unwritten += len(data) + 1
	if w.writing {
		w.mu.Unlock()
		return nil
	}
	w.writing = true
	w.drainer.Add(1)
	if w.try == nil {
		w.mu.Unlock()
		go w.drain(nil, 0)
		return nil
	}
	if yield {
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	batch := w.take()
	w.mu.Unlock()

	n, err := w.try(batch)
	if err == nil && n < len(batch) {
		go w.drain(batch, n)
	} else if next := w.wrote(batch, err); next != nil {
		go w.drain(next, 0)
	}
	return err
}

// drain writes batch from offset n, and then the queue until it is empty.
func (w *Writer) drain(batch []byte, n int) {
	if batch == nil {
		batch = w.wrote(nil, nil)
	}
	for ; batch != nil; n = 0 {
		_, err := w.dst.Write(batch[n:])
		batch = w.wrote(batch, err)
	}
}

func (w *Writer) take() (batch []byte) {
	batch, w.queue, w.spare = w.queue, w.spare, nil
	return batch
}

// wrote accounts for a batch, and returns the next one. If there is none, the
// caller's turn at writing is over.
func (w *Writer) wrote(batch []byte, err error) (next []byte) {
	w.mu.Lock()
	w.unwritten -= len(batch)
	if cap(batch) <= keepSize {
		w.spare = batch[:0]
	} else {
		large.Put(new(batch[:0]))
	}
	report := err != nil && w.err == nil
	if report {
		w.err, w.queue = err, nil
	}
	if len(w.queue) > 0 {
		next = w.take()
	}
	w.writing = next != nil
	w.signal()
	w.mu.Unlock()
	if report {
		w.onError(err)
	}
	if next == nil {
		w.drainer.Done()
	}
	return next
}

// grow makes room for n more bytes, in a used buffer if they are many.
func grow(buf []byte, n int) []byte {
	if need := len(buf) + n; need > cap(buf) && need > keepSize {
		if used, ok := large.Get().(*[]byte); ok && cap(*used) >= need {
			return append(*used, buf...)
		}
		return append(make([]byte, 0, need+len(buf)), buf...)
	}
	return buf
}

func (w *Writer) signal() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// over returns nil if at most limit bytes are unwritten or the Writer has
// stopped, or else a channel that is closed when that may have changed.
func (w *Writer) over(limit int) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unwritten <= limit || w.err != nil {
		return nil
	}
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// Full returns nil if there is room, or else a channel that is closed when it is
// worth asking again. Senders that wait on it bound what a peer that has stopped
// reading can cost.
func (w *Writer) Full() <-chan struct{} { return w.over(highWater) }

// Flush waits until all lines are written, the Writer has stopped, or ctx ends.
func (w *Writer) Flush(ctx context.Context) error {
	for changed := w.over(0); changed != nil; changed = w.over(0) {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close drops what is queued, refuses further lines, and waits for a write that
// is under way: close the stream first if its peer may have stopped reading.
func (w *Writer) Close() {
	w.mu.Lock()
	if w.err == nil {
		w.err, w.queue = io.ErrClosedPipe, nil
	}
	w.signal()
	w.mu.Unlock()
	w.drainer.Wait()
}
