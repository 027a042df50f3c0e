package clientcore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// ErrProbeFatal is wrapped when the connection ended over the probe, before a
// handshake was tried. An older server may well accept one if it is started again.
var ErrProbeFatal = errors.New("before the handshake")

// photoFinish is how long an answered handshake waits for the earlier probe: a
// server that was slow to start reads both at once, and answers in any order.
const photoFinish = 50 * time.Millisecond

// offered is the error of a server that names the revisions it has instead.
type offered struct{ versions []string }

func (e *offered) Error() string {
	return fmt.Sprintf("the server speaks only the protocol revisions %.200q", e.versions)
}

// counteroffer returns the best revision among those that err names, or nil.
func counteroffer(err error) *revision.Revision {
	if e, ok := errors.AsType[*offered](err); ok {
		return revision.Best(e.versions)
	}
	return nil
}

// attempt is the outcome of one way to open.
type attempt struct {
	agreed *agreement
	err    error
}

// negotiate finds the server's era and revision, and puts them in force.
func (c *Conn) negotiate(ctx context.Context, hint string) error {
	if _, err := codec.Marshal(c.cfg.Info); err != nil {
		return fmt.Errorf("the client's info: %w", err)
	}
	var a attempt
	switch pinned, hinted := revision.Find(c.pin), revision.Find(hint); {
	case pinned != nil:
		a = c.try(ctx, pinned, c.cfg.Limits.Start)
	case hinted != nil && !hinted.Stateless:
		a = c.try(ctx, revision.Newest(false), c.cfg.Limits.Start)
		if _, answered := errors.AsType[*mcp.Error](a.err); answered {
			if again := c.try(ctx, revision.Newest(true), c.cfg.Limits.Probe); again.err == nil {
				a = again
			}
		}
	default:
		a = c.detect(ctx)
	}
	if rev := counteroffer(a.err); rev != nil && c.pin == "" {
		a = c.try(ctx, rev, c.cfg.Limits.Start)
	}
	if a.err != nil {
		return a.err
	}
	a.agreed.life, a.agreed.end = context.WithCancel(c.life)
	earlier := c.agreed.Swap(a.agreed)
	if earlier != nil {
		earlier.end()
	}
	return a.agreed.era.start(ctx, a.agreed)
}

// detect probes for the stateless era, and falls back on the handshake.
func (c *Conn) detect(ctx context.Context) attempt {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limits := &c.cfg.Limits
	launch := func(stateless bool, limit time.Duration) <-chan attempt {
		outcome := make(chan attempt, 1)
		c.Go(func() { outcome <- c.try(ctx, revision.Newest(stateless), limit) })
		return outcome
	}

	probing := launch(true, limits.Start)
	probe, answered := receiveWithin(probing, limits.Probe)
	for !answered && c.waitsForPerson() {
		probe, answered = receiveWithin(probing, limits.Probe)
	}
	if answered {
		return c.afterProbe(ctx, probe)
	}

	// The server is older, or slow to start. Whichever it is will answer.
	shaking := launch(false, max(limits.Start-limits.Probe, limits.Probe))
	var shake attempt
	select {
	case probe = <-probing:
		if probe.err != nil {
			shake = <-shaking
			break
		}
		if shake, answered = receiveWithin(shaking, limits.Probe); !answered {
			return probe
		}
	case shake = <-shaking:
		wait := photoFinish
		if shake.err != nil {
			wait = limits.Probe
		}
		if probe, answered = receiveWithin(probing, wait); !answered {
			return shake
		}
	}
	switch {
	case probe.err != nil && c.Err() != nil:
		// A slow starter may have read the probe first, and died of it.
		return attempt{err: fmt.Errorf("%w: %w", ErrProbeFatal, c.Err())}
	case probe.err != nil:
		return shake
	case shake.err != nil:
		return probe
	}
	// It has both eras, and the handshake may have tied it to the older one.
	if again := c.try(ctx, revision.Newest(true), limits.Probe); again.err == nil {
		return again
	}
	return shake
}

// afterProbe goes on from a probe that ended in time.
func (c *Conn) afterProbe(ctx context.Context, probe attempt) attempt {
	_, named := errors.AsType[*offered](probe.err)
	_, unsent := errors.AsType[*Unreachable](probe.err)
	switch {
	case probe.err == nil || ctx.Err() != nil || errors.Is(probe.err, context.DeadlineExceeded):
		return probe
	case c.Err() != nil:
		return attempt{err: fmt.Errorf("%w: %w", ErrProbeFatal, c.Err())}
	case unsent || named && counteroffer(probe.err) != nil:
		return probe
	}
	shake := c.try(ctx, revision.Newest(false), c.cfg.Limits.Start)
	if shake.err != nil && (named || denied(probe.err) || hasCode(probe.err, mcp.CodeHeaderMismatch) || hasCode(probe.err, mcp.CodeMissingCapability)) {
		return probe
	}
	return shake
}

// denied reports a refusal of the credentials, which says more than whatever
// another way of opening meets.
func denied(err error) bool {
	e, ok := errors.AsType[*transport.HTTPError](err)
	return ok && (e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden)
}

func (c *Conn) waitsForPerson() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.calls {
		if k.Method == mcp.MethodDiscover && k.pauses > 0 {
			return true
		}
	}
	return false
}

// Unreachable wraps the error of an opening request that never got to the server,
// so that trying another way is of no use.
type Unreachable struct{ error }

func (e *Unreachable) Unwrap() error { return e.error }

// try opens with one revision.
func (c *Conn) try(ctx context.Context, rev *revision.Revision, limit time.Duration) attempt {
	open := c.initialize
	if rev.Stateless {
		open = c.discover
	}
	agreed, err := open(ctx, rev, limit)
	if timeout, ok := errors.AsType[*TimeoutError](err); ok && timeout.Limit == limit {
		err = &TimeoutError{"server start", c.cfg.Limits.Start}
	}
	if e, ok := errors.AsType[*mcp.Error](err); ok {
		var versions []string
		if codec.Unmarshal(codec.Get(e.Data, "supported"), &versions) == nil && len(versions) > 0 {
			err = fmt.Errorf("%w: %w", err, &offered{versions})
		}
	}
	return attempt{agreed, err}
}

func (c *Conn) discover(ctx context.Context, rev *revision.Revision, limit time.Duration) (*agreement, error) {
	e := &stateless{conn: c, rev: rev}
	result, err := c.once(ctx, e, &Request{Method: mcp.MethodDiscover, Clock: Clock{Total: limit}})
	if err != nil {
		return nil, err
	}
	var versions []string
	if err := codec.Unmarshal(codec.Get(result, "supportedVersions"), &versions); err != nil || len(versions) == 0 {
		return nil, errors.New("the answer to server/discover names no protocol revision")
	}
	if !slices.Contains(versions, rev.Version) {
		return nil, &offered{versions}
	}
	server := codec.Get(result, "_meta", mcp.MetaServerInfo)
	if server == nil {
		server = codec.Get(result, "serverInfo")
	}
	return &agreement{era: e, Info: describe(rev, result, server)}, nil
}

func (c *Conn) initialize(ctx context.Context, rev *revision.Revision, limit time.Duration) (*agreement, error) {
	params, err := codec.Marshal(mcp.InitializeParams{
		ProtocolVersion: rev.Version, ClientInfo: c.cfg.Info, Capabilities: c.capabilities(c.cfg.Responder.Grants(), rev),
	})
	if err != nil {
		return nil, err
	}
	result, err := c.once(ctx, &handshake{c, rev}, &Request{Method: mcp.MethodInitialize, Params: params, Clock: Clock{Total: limit}})
	if err != nil {
		return nil, err
	}
	version := codec.Unquote(codec.Get(result, "protocolVersion"))
	if rev = revision.Find(version); rev == nil || rev.Stateless {
		return nil, &offered{[]string{version}}
	}
	return &agreement{era: &handshake{c, rev}, Info: describe(rev, result, codec.Get(result, "serverInfo"))}, nil
}

// describe reads what a server says of itself, leaving out what is malformed.
func describe(rev *revision.Revision, result, server []byte) Info {
	info := Info{Protocol: rev.Version, Instructions: codec.Unquote(codec.Get(result, "instructions"))}
	if codec.Unmarshal(server, &info.Server) != nil {
		info.Server = mcp.Implementation{Name: codec.Unquote(codec.Get(server, "name"))}
	}
	for name, value := range codec.Members(codec.Get(result, "capabilities")) {
		if string(value) == "true" {
			value = []byte("{}")
		}
		member := append(codec.AppendString([]byte{'{'}, string(name)), ':')
		member = append(append(member, value...), '}')
		if codec.Unmarshal(member, new(mcp.ServerCapabilities)) == nil {
			_ = codec.Unmarshal(member, &info.Capabilities) // it has just been tried
		}
	}
	return info
}
