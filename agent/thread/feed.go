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
	items   []item
	changed chan struct{} // nil while nobody waits
}

// An item is an update with its own cursor and text. An Update is large, so the many
// pieces of one answer share one.
type item struct {
	cursor Cursor
	text   string
	update *Update
}

func (f *feed) add(u Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := item{cursor: u.Cursor, text: u.Event.Text}
	if last := len(f.items) - 1; last >= 0 && u.continues(f.items[last].update) {
		next.update = f.items[last].update
	} else {
		next.update = new(u)
	}
	f.items = append(f.items, next)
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
	first, _ := slices.BinarySearchFunc(f.items, after+1, func(it item, c Cursor) int { return cmp.Compare(it.cursor, c) })
	updates := make([]Update, len(f.items)-first)
	for i, it := range f.items[first:] {
		updates[i] = *it.update
		updates[i].Cursor, updates[i].Event.Text = it.cursor, it.text
	}
	return updates, f.changed
}
