package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/store"
)

const lockVersion = 1

// Pins hold tools to the definitions that were reviewed. They are what a lock file
// stores, and must not be changed once they are in a [Policy].
type Pins struct {
	// Tools maps each qualified name to "sha256:" and the hash of the whole
	// definition, whatever its key order and spacing.
	Tools map[string]string
}

type lockFile struct {
	Version int               `json:"version"`
	Tools   map[string]string `json:"tools"`
}

// ReadPins reads a lock file. Its error matches [fs.ErrNotExist],
// [store.ErrDamaged] or [store.ErrNewerFormat] where one of them applies.
func ReadPins(path string) (*Pins, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("lock file: %w", err)
	}
	var file lockFile
	if err = upstream.DecodeVersioned(data, lockVersion, &file); err == nil && file.Tools == nil {
		err = fmt.Errorf("%w: no tools", store.ErrDamaged)
	}
	if err != nil {
		return nil, fmt.Errorf("lock file %s: %w", path, err)
	}
	return &Pins{Tools: file.Tools}, nil
}

// WriteFile replaces the lock file at path, atomically. It refuses to replace a
// file that [ReadPins] cannot read.
func (p *Pins) WriteFile(path string) error {
	if _, err := ReadPins(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file := lockFile{Version: lockVersion, Tools: p.Tools}
	if file.Tools == nil {
		file.Tools = map[string]string{}
	}
	data, err := json.MarshalIndent(file, "", "  ") // sorted, a tool a line, for review in a diff
	if err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("lock file: %w", err)
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(append(data, '\n'))
	if err = errors.Join(err, tmp.Chmod(0o644), tmp.Sync(), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("lock file: %w", err)
	}
	return nil
}

// Drift is how the servers' tools differ from their [Pins], whatever policy says of
// them. Each list is sorted.
type Drift struct {
	Added, Removed, Changed []string // qualified names
	// Unchecked names the servers whose tools are not known, since they could
	// not be listed.
	Unchecked []string
}

// Clean reports that every server was checked and nothing differs.
func (d Drift) Clean() bool {
	return len(d.Added)+len(d.Removed)+len(d.Changed)+len(d.Unchecked) == 0
}

// Pin returns the pins of every tool in the catalogue, withheld ones too, and how
// they differ from previous, which may be nil. A server that could not be listed
// keeps its previous pins. It changes neither the Session nor any file, so it
// also serves to check for drift.
func (s *Session) Pin(previous *Pins) (*Pins, Drift) {
	if previous == nil {
		previous = &Pins{}
	}
	pins, drift := &Pins{Tools: map[string]string{}}, Drift{}
	for _, m := range s.table.Load().members {
		c := m.Catalog.Tools()
		if !c.Known {
			drift.Unchecked = append(drift.Unchecked, m.Name())
		}
		for i := range c.All {
			name, hash := c.All[i].QualifiedName, c.All[i].Digest()
			pins.Tools[name] = hash
			if was, ok := previous.Tools[name]; !ok {
				drift.Added = append(drift.Added, name)
			} else if was != hash {
				drift.Changed = append(drift.Changed, name)
			}
		}
	}
	for name, hash := range previous.Tools {
		if server, _, _ := strings.Cut(name, ":"); slices.Contains(drift.Unchecked, server) {
			pins.Tools[name] = hash
		} else if _, ok := pins.Tools[name]; !ok {
			drift.Removed = append(drift.Removed, name)
		}
	}
	slices.Sort(drift.Removed)
	slices.Sort(drift.Unchecked)
	return pins, drift
}

func (p *Pins) hold(t *upstream.Tool) bool {
	hash := t.Digest()
	return hash != "" && p.Tools[t.QualifiedName] == hash
}
