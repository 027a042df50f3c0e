package thread

import (
	"context"
	"errors"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/store"
)

// results is the store that a turn's Agent gets. It makes each result that the
// Agent keeps an attachment of the thread, which so expires and is deleted with it.
type results struct {
	run *run
	log journal.Log[meta] // for reading, apart from the lease's
}

const (
	resultPrefix                = "result-"
	onlyRevision store.Revision = "attached"
)

func (s results) Get(ctx context.Context, name string) (store.Item, error) {
	data, err := s.log.Attachment(ctx, name)
	return store.Item{Value: data, Revision: onlyRevision}, err
}

func (s results) Put(_ context.Context, name string, value []byte, _ store.PutOptions) (store.Revision, error) {
	s.run.lease.stage(func(d *draft) { d.add(entry{}, map[string][]byte{name: value}) })
	return onlyRevision, s.run.commit(nil)
}

func (results) Delete(context.Context, string, store.DeleteOptions) error {
	return errors.ErrUnsupported
}

func (results) Keys(context.Context, string) ([]string, error) { return nil, errors.ErrUnsupported }
