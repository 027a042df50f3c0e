package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/patchbay/patchbay/store"
)

// Each item is a hash with the fields version, revision and value. The scripts
// touch one key each, so they are atomic and work in a cluster. They answer
// with a status and, for a read, the revision and the value.
const inspect = `
local kind = redis.call('TYPE', KEYS[1]).ok
local revision = ''
if kind ~= 'none' then
  if kind ~= 'hash' then return {'damaged'} end
  local head = redis.call('HMGET', KEYS[1], 'version', 'revision')
  if (tonumber(head[1]) or 0) > 1 then return {'newer'} end
  revision = head[2]
  if head[1] ~= '1' or not revision or revision == '' or redis.call('HEXISTS', KEYS[1], 'value') == 0 then
    return {'damaged'}
  end
end
`

var (
	getScript = goredis.NewScript(inspect + `
if revision == '' then return {'absent'} end
return {'ok', revision, redis.call('HGET', KEYS[1], 'value')}`)

	// go-redis repeats a command whose reply was lost. Finding our own revision
	// means that the first try got through, which is no conflict.
	putScript = goredis.NewScript(inspect + `
if revision == ARGV[1] then return {'ok'} end
if (ARGV[2] ~= '' and ARGV[2] ~= revision) or (ARGV[3] == '1' and revision ~= '') then return {'conflict'} end
redis.call('HSET', KEYS[1], 'version', '1', 'revision', ARGV[1], 'value', ARGV[5])
if ARGV[4] == '0' then redis.call('PERSIST', KEYS[1]) else redis.call('PEXPIRE', KEYS[1], ARGV[4]) end
return {'ok'}`)

	deleteScript = goredis.NewScript(inspect + `
if ARGV[1] ~= '' and ARGV[1] ~= revision then return {'conflict'} end
redis.call('DEL', KEYS[1])
return {'ok'}`)

	globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)
)

// Options configures a Store. The zero value works.
type Options struct {
	// Prefix starts every Redis key. The default is "patchbay:".
	Prefix string
}

// Store keeps items in Redis. A key under its prefix that is damaged or from a
// newer release is reported, and never replaced or removed.
type Store struct {
	client goredis.UniversalClient
	prefix string
}

// New returns a Store that uses client, which stays the caller's to close. Set
// ContextTimeoutEnabled on it, or go-redis ignores the deadlines of contexts.
// opts may be nil.
func New(client goredis.UniversalClient, opts *Options) *Store {
	if opts == nil {
		opts = &Options{}
	}
	return &Store{client: client, prefix: cmp.Or(opts.Prefix, "patchbay:")}
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) (store.Item, error) {
	reply, err := s.run(ctx, getScript, key)
	if err != nil {
		return store.Item{}, err
	}
	if len(reply) != 3 {
		return store.Item{}, errUnexpected
	}
	return store.Item{Revision: store.Revision(reply[1]), Value: []byte(reply[2])}, nil
}

// Put implements [store.Store]. The TTL is rounded up to a millisecond.
func (s *Store) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	if err := opts.Validate(); err != nil {
		return "", err
	}
	millis := opts.TTL.Milliseconds()
	if opts.TTL%time.Millisecond != 0 {
		millis++
	}
	rev := rand.Text()
	if _, err := s.run(ctx, putScript, key, rev, string(opts.IfRevision), opts.IfAbsent, millis, value); err != nil {
		return "", err
	}
	return store.Revision(rev), nil
}

// Delete implements [store.Store]. If the connection breaks just after a
// conditional deletion, the caller may see ErrConflict although it won.
func (s *Store) Delete(ctx context.Context, key string, opts store.DeleteOptions) error {
	_, err := s.run(ctx, deleteScript, key, string(opts.IfRevision))
	return err
}

// Keys implements [store.Store]. It scans the whole database, on every shard.
func (s *Store) Keys(ctx context.Context, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var keys []string
	scan := func(ctx context.Context, node goredis.Cmdable) error {
		it := node.Scan(ctx, 0, globEscaper.Replace(s.prefix+prefix)+"*", 1000).Iterator()
		for key := range it.Vals(ctx) {
			mu.Lock()
			keys = append(keys, strings.TrimPrefix(key, s.prefix))
			mu.Unlock()
		}
		return it.Err()
	}
	scanShard := func(ctx context.Context, node *goredis.Client) error { return scan(ctx, node) }
	var err error
	switch client := s.client.(type) {
	case *goredis.ClusterClient:
		err = client.ForEachMaster(ctx, scanShard)
	case *goredis.Ring:
		err = client.ForEachShard(ctx, scanShard)
	default:
		err = scan(ctx, client)
	}
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil // a scan may repeat keys
}

var errUnexpected = errors.New("redis: unexpected reply to a script")

func (s *Store) run(ctx context.Context, script *goredis.Script, key string, args ...any) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key = s.prefix + key
	reply, err := script.Run(ctx, s.client, []string{key}, args...).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	if len(reply) > 0 {
		switch reply[0] {
		case "ok":
			return reply, nil
		case "absent":
			return nil, store.ErrNotFound
		case "conflict":
			return nil, store.ErrConflict
		case "damaged":
			return nil, fmt.Errorf("%w (Redis key %q)", store.ErrDamaged, key)
		case "newer":
			return nil, fmt.Errorf("%w (Redis key %q)", store.ErrNewerFormat, key)
		}
	}
	return nil, errUnexpected
}
