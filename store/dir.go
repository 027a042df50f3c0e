package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	itemSuffix    = ".item"
	shardDigits   = "0123456789abcdef"
	lockPoll      = 2 * time.Millisecond
	sweepInterval = time.Hour
)

// Dir is a Store with one file per key, which the processes of one machine can
// share. Only their owner can read the files. A write is on disk before it is
// acknowledged, and a crash during one leaves the old value or the new.
//
// A file that is damaged or from a newer release makes every operation on its
// key fail with an error that names the file. It is never replaced or removed.
//
// A Dir holds no file open between operations and needs no closing.
type Dir struct {
	path   string
	shards [len(shardDigits)]shard
}

// A shard is the files whose names start with one digit. They share a lock, so
// the number of lock files, which can never be safely removed, stays fixed.
type shard struct {
	dir, digit string
	turn       chan struct{} // queues this process's goroutines, so only one polls the file lock
	swept      time.Time
}

// OpenUserDir returns the store that the programs of the current user share, so that
// a login made with the patchbay command serves them all. It is in $PATCHBAY_STORE,
// or else in patchbay/store under [os.UserConfigDir].
func OpenUserDir() (*Dir, error) {
	if path := os.Getenv("PATCHBAY_STORE"); path != "" {
		return OpenDir(path)
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	return OpenDir(filepath.Join(base, "patchbay", "store"))
}

// OpenDir returns the store in the directory at path, which it makes if need be.
func OpenDir(path string) (*Dir, error) {
	if path == "" {
		return nil, errors.New("store: no directory given")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	d := &Dir{path: path}
	for i := range d.shards {
		d.shards[i] = shard{dir: path, digit: shardDigits[i : i+1], turn: make(chan struct{}, 1)}
	}
	return d, nil
}

// Get implements [Store].
func (d *Dir) Get(ctx context.Context, key string) (item Item, err error) {
	err = d.with(ctx, key, func(_ *shard, e entry) error {
		if e.absent() {
			return ErrNotFound
		}
		item = e.Item
		return nil
	})
	return item, err
}

// Put implements [Store].
func (d *Dir) Put(ctx context.Context, key string, value []byte, opts PutOptions) (Revision, error) {
	if err := opts.Validate(); err != nil {
		return "", err
	}
	next := newEntry(key, value, opts.TTL)
	err := d.with(ctx, key, func(s *shard, e entry) error {
		if err := e.admits(opts.IfRevision, opts.IfAbsent); err != nil {
			return err
		}
		// Whoever makes expiring files also clears away those that nobody asks
		// for again. Unreadable files are no concern of this write.
		if opts.TTL > 0 && time.Since(s.swept) > sweepInterval {
			s.swept = time.Now()
			_, _ = s.keys()
		}
		return s.write(next)
	})
	if err != nil {
		return "", err
	}
	return next.Revision, nil
}

// Delete implements [Store].
func (d *Dir) Delete(ctx context.Context, key string, opts DeleteOptions) error {
	return d.with(ctx, key, func(_ *shard, e entry) error {
		if err := e.admits(opts.IfRevision, false); err != nil || e.absent() {
			return err
		}
		if err := os.Remove(filepath.Join(d.path, fileName(key))); err != nil {
			return fmt.Errorf("store: %w", err)
		}
		return syncDir(d.path)
	})
}

// Keys implements [Store]. It reads every file. If some cannot be read, it
// returns the keys of the others together with an error that names them.
func (d *Dir) Keys(ctx context.Context, prefix string) ([]string, error) {
	var all []string
	var errs []error
	for i := range d.shards {
		s := &d.shards[i]
		unlock, err := s.lock(ctx)
		if err != nil {
			return nil, err
		}
		keys, err := s.keys()
		unlock()
		all, errs = append(all, keys...), append(errs, err)
	}
	all = slices.DeleteFunc(all, func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(all)
	return all, errors.Join(errs...)
}

// with runs f on key's entry under its shard's lock. Readers lock too, because
// Windows cannot replace a file that is open.
func (d *Dir) with(ctx context.Context, key string, f func(*shard, entry) error) error {
	name := fileName(key)
	s := &d.shards[strings.IndexByte(shardDigits, name[0])]
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := s.read(name)
	if err != nil {
		return err
	}
	return f(s, e)
}

// fileName hashes the key, so that no key is a path, too long, or the same as
// another on a file system that ignores case.
func fileName(key string) string {
	return fmt.Sprintf("%x%s", sha256.Sum256([]byte(key)), itemSuffix)
}

func (s *shard) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	file := flock.New(filepath.Join(s.dir, s.digit+".lock"), flock.SetPermissions(0o600))
	if _, err := file.TryLockContext(ctx, lockPoll); err != nil {
		<-s.turn
		return nil, fmt.Errorf("store: locking %s: %w", file.Path(), err)
	}
	return func() {
		_ = file.Close()
		<-s.turn
	}, nil
}

// read returns the entry in the named file, removing it if it has expired.
func (s *shard) read(name string) (entry, error) {
	path := filepath.Join(s.dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, nil
	}
	if err != nil {
		return entry{}, fmt.Errorf("store: %w", err)
	}
	e, err := decodeEntry(data)
	if err == nil && fileName(e.key) != name {
		err = fmt.Errorf("%w: it belongs to another key", ErrDamaged)
	}
	if err != nil {
		return entry{}, fmt.Errorf("%w (%s)", err, path)
	}
	if e.expired() {
		_ = os.Remove(path) // absent either way
		return entry{}, nil
	}
	return e, nil
}

func (s *shard) keys() ([]string, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	var keys []string
	var errs []error
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), s.digit) || !strings.HasSuffix(file.Name(), itemSuffix) {
			continue
		}
		if e, err := s.read(file.Name()); err != nil {
			errs = append(errs, err)
		} else if !e.absent() {
			keys = append(keys, e.key)
		}
	}
	return keys, errors.Join(errs...)
}

// write replaces e's file. The shard has one scratch file, so what a killed
// writer leaves behind is cleared by the next.
func (s *shard) write(e entry) error {
	scratch := filepath.Join(s.dir, s.digit+".tmp")
	_ = os.Remove(scratch)
	f, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	_, err = f.Write(encodeEntry(e))
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(scratch, filepath.Join(s.dir, fileName(e.key)))
	}
	if err != nil {
		_ = os.Remove(scratch)
		return fmt.Errorf("store: %w", err)
	}
	return syncDir(s.dir)
}

// syncDir makes a rename or removal in dir survive a power cut.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // where a directory cannot be synced
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	defer f.Close()
	if err := f.Sync(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}
