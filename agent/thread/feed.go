package thread

import (
	"cmp"
	"slices"
	"sync"
)

// A feed has the updates of one run, for followers on the same replica. They get
// each at once, and however slow they are the run never waits for them.
type feed struct {
	start Cursor // it has all updates after this

	mu      sync.Mutex
	updates []Update
	changed chan struct{} // nil while nobody waits
}

func (f *feed) add(u Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updates = append(f.updates, u)
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// since returns the updates after a cursor, and a channel that is closed when
// there are more.
func (f *feed) since(after Cursor) ([]Update, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	i, _ := slices.BinarySearchFunc(f.updates, after+1, func(u Update, c Cursor) int { return cmp.Compare(u.Cursor, c) })
	return slices.Clone(f.updates[i:]), f.changed
}
