package roots

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

// Set is an ordered set of roots that may change while servers use it. The
// zero Set is empty and ready. It is safe for concurrent use.
type Set struct {
	mu       sync.Mutex
	roots    []mcp.Root
	watchers map[*func()]struct{}
}

// New returns a Set of the given paths.
func New(paths ...string) (*Set, error) {
	s := new(Set)
	if err := s.Add(paths...); err != nil {
		return nil, err
	}
	return s, nil
}

// Add appends the paths that the set lacks, each named after its last element.
// A path need not exist here, since the server may see another file system.
// If one path is bad, none is added.
func (s *Set) Add(paths ...string) error {
	return s.update(paths, func(given []mcp.Root) []mcp.Root { return union(s.roots, given) })
}

// Remove takes the paths out of the set, and ignores those that it lacks.
func (s *Set) Remove(paths ...string) error {
	return s.update(paths, func(given []mcp.Root) []mcp.Root {
		return slices.DeleteFunc(slices.Clone(s.roots), func(r mcp.Root) bool { return contains(given, r) })
	})
}

// Replace makes the paths the whole set, as one change.
func (s *Set) Replace(paths ...string) error {
	return s.update(paths, func(given []mcp.Root) []mcp.Root { return union(nil, given) })
}

// List returns a copy of the roots, in the order in which they were added.
func (s *Set) List() []mcp.Root {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]mcp.Root{}, s.roots...)
}

// Handler returns a Handler that shows the set to any server that asks, and
// reports its changes.
func (s *Set) Handler() Handler {
	return Handler{
		List:  func(context.Context, mcp.Origin) ([]mcp.Root, error) { return s.List(), nil },
		Watch: s.watch,
	}
}

// PerServer returns a Handler that shows each server the set under its name,
// and any other server the set rest, or no roots if rest is nil.
func PerServer(sets map[string]*Set, rest *Set) Handler {
	sets = maps.Clone(sets)
	maps.DeleteFunc(sets, func(_ string, s *Set) bool { return s == nil })
	if rest == nil {
		rest = new(Set)
	}
	return Handler{
		List: func(_ context.Context, origin mcp.Origin) ([]mcp.Root, error) {
			if s, ok := sets[origin.Server]; ok {
				return s.List(), nil
			}
			return rest.List(), nil
		},
		Watch: func(changed func()) func() {
			stops := map[*Set]func(){rest: rest.watch(changed)}
			for _, s := range sets {
				if stops[s] == nil {
					stops[s] = s.watch(changed)
				}
			}
			return func() {
				for _, stop := range stops {
					stop()
				}
			}
		},
	}
}

func (s *Set) watch(changed func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers == nil {
		s.watchers = map[*func()]struct{}{}
	}
	s.watchers[&changed] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, &changed)
	}
}

// update stores what edit makes of the paths, and tells the watchers if that
// is a change.
func (s *Set) update(paths []string, edit func(given []mcp.Root) []mcp.Root) error {
	given := make([]mcp.Root, len(paths))
	for i, path := range paths {
		uri, err := URI(path)
		if err != nil {
			return err
		}
		abs, err := Path(uri)
		if err != nil {
			return err
		}
		given[i] = mcp.Root{URI: uri, Name: filepath.Base(abs)}
	}

	var watchers []*func()
	s.mu.Lock()
	if next := edit(given); !slices.EqualFunc(s.roots, next, same) {
		s.roots = next
		watchers = slices.Collect(maps.Keys(s.watchers))
	}
	s.mu.Unlock()
	for _, changed := range watchers {
		(*changed)()
	}
	return nil
}

func union(a, b []mcp.Root) []mcp.Root {
	all := slices.Clone(a)
	for _, r := range b {
		if !contains(all, r) {
			all = append(all, r)
		}
	}
	return all
}

func contains(roots []mcp.Root, r mcp.Root) bool {
	return slices.ContainsFunc(roots, func(o mcp.Root) bool { return same(o, r) })
}

func same(a, b mcp.Root) bool { return a.URI == b.URI }
