// Package kept keeps the tool results that are too large to show a model, and has
// the two tools with which the model reads them.
package kept

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/store"
)

// A Shelf holds texts under random names. Only a conversation that has a name
// can ask for its text.
type Shelf interface {
	Put(ctx context.Context, name, text string) error
	// Get reports a text that is gone as [store.ErrNotFound].
	Get(ctx context.Context, name string) (string, error)
}

// Stored is a Shelf in a store. A value is a line with the format's name and
// version, and then the text as it is.
type Stored struct {
	Store  store.Store
	Prefix string
	TTL    time.Duration
}

const (
	formatName = "patchbay-result "
	header     = formatName + "1\n"
)

// Put outlasts ctx, as the reply that names the text does.
func (s Stored) Put(ctx context.Context, name, text string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	_, err := s.Store.Put(ctx, s.Prefix+name, []byte(header+text), store.PutOptions{TTL: s.TTL})
	return err
}

// Get implements [Shelf].
func (s Stored) Get(ctx context.Context, name string) (string, error) {
	item, err := s.Store.Get(ctx, s.Prefix+name)
	if err != nil {
		return "", err
	}
	text, ok := strings.CutPrefix(string(item.Value), header)
	switch {
	case ok:
		return text, nil
	case strings.HasPrefix(text, formatName):
		return "", store.ErrNewerFormat
	}
	return "", fmt.Errorf("%w: no header", store.ErrDamaged)
}

// Recent is a Shelf in memory, which forgets the oldest texts to keep within
// MaxBytes. It always holds the latest.
type Recent struct {
	MaxBytes int

	mu    sync.Mutex
	texts map[string]string
	order []string
	bytes int
}

// Put implements [Shelf].
func (r *Recent) Put(_ context.Context, name, text string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.bytes += len(text); r.bytes > r.MaxBytes && len(r.order) > 0; r.order = r.order[1:] {
		r.bytes -= len(r.texts[r.order[0]])
		delete(r.texts, r.order[0])
	}
	if r.texts == nil {
		r.texts = map[string]string{}
	}
	r.texts[name], r.order = text, append(r.order, name)
	return nil
}

// Get implements [Shelf].
func (r *Recent) Get(_ context.Context, name string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, ok := r.texts[name]
	if !ok {
		return "", store.ErrNotFound
	}
	return text, nil
}
