package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/patchbay/patchbay/store"
)

const journalVersion = 1

var errDiverged = errors.New("the script was resumed, but its replay diverged from its journal, so it was stopped")

// A step is one entry of a journal, and its stored format. Together with the
// results of the calls, which the script's caller keeps, the steps hold all that
// can differ between two runs: the order of results, the time and the random numbers.
type step struct {
	// The first step has the format's version, and the seed of Math.random.
	Version int    `json:"version,omitempty"`
	Seed    uint64 `json:"seed,omitempty,string"`
	// Each later one gave the script the result of a call. Summary is how the
	// model is told of that call, even if a replay does not get as far.
	Call    int    `json:"call,omitempty"`
	Summary string `json:"summary,omitempty"`

	Time int64  `json:"time"` // in milliseconds since 1970
	Made string `json:"made"` // the digest of all calls made by the end of the step
}

func stepAfter(c *call) step {
	return step{Call: c.N, Summary: c.String(), Time: time.Now().UnixMilli()}
}

// A journal checks a script's steps against those of earlier runs, and records
// the ones that go beyond them.
type journal struct {
	note     func(json.RawMessage) // may be nil
	earlier  []step
	replayed int
}

func (j *journal) read(entries []json.RawMessage) error {
	for i, entry := range entries {
		var s step
		err := json.Unmarshal(entry, &s)
		switch {
		case s.Version > journalVersion:
			return fmt.Errorf("the script's journal has version %d: %w", s.Version, store.ErrNewerFormat)
		case err != nil || s.Made == "" || i == 0 && s.Version < 1 || i > 0 && s.Call < 1:
			return fmt.Errorf("entry %d of the script's journal: %w", i+1, store.ErrDamaged)
		}
		j.earlier = append(j.earlier, s)
	}
	return nil
}

func (j *journal) replaying() bool { return j.replayed < len(j.earlier) }
func (j *journal) upcoming() step  { return j.earlier[j.replayed] }

// first returns the step that begins the script.
func (j *journal) first() step {
	if j.replaying() {
		return j.upcoming()
	}
	return step{Version: journalVersion, Seed: rand.Uint64(), Time: time.Now().UnixMilli()}
}

// close ends a step, by which the script has made the calls that made stands
// for, and perhaps has ended.
func (j *journal) close(s step, made string, ended bool) error {
	if j.replaying() {
		if j.replayed++; s.Made != made || ended && j.replaying() {
			return errDiverged
		}
		return nil
	}
	if j.note == nil {
		return nil
	}
	s.Made = made
	entry, err := json.Marshal(s)
	if err == nil {
		j.note(entry)
	}
	return err
}
