package upstream

import "time"

// The least time between two listings that change notices cause, and the most
// that it grows to while they find nothing new.
const (
	minRefreshGap = 50 * time.Millisecond
	maxRefreshGap = 10 * time.Second
)

// missRefreshGap is the least time between two listings that calls of unknown
// tools cause.
const missRefreshGap = time.Second

// A pacer spaces listings out. A notice after a quiet spell is acted on at
// once; a server that announces a change after every listing is asked ever
// less often.
type pacer struct {
	last time.Time
	gap  time.Duration
}

func (p *pacer) delay() time.Duration {
	left := p.gap - time.Since(p.last)
	if left < -maxRefreshGap {
		p.gap = 0
	}
	return max(left, 0)
}

func (p *pacer) done(changed bool) {
	p.last = time.Now()
	if changed {
		// Growing slowly even now bounds a server whose every listing differs.
		p.gap = min(max(p.gap+p.gap/4, minRefreshGap), missRefreshGap)
		return
	}
	p.gap = min(max(2*p.gap, minRefreshGap), maxRefreshGap)
}

// promptRefresh is the longest pause before a listing that is still waited for.
const promptRefresh = 4 * minRefreshGap
