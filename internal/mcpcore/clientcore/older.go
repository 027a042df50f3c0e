package clientcore

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// OpenAnyRevision is like [Open], but does not give up on a server that refuses
// the handshake. Such a server should have answered with a revision of its own.
// Many send an error in their own words instead, or exit, so each older revision
// is offered on a new connection. If none helps, the first refusal is returned.
func OpenAnyRevision(ctx context.Context, cfg Config, dial Dialer, pin, hint string) (*Conn, error) {
	conn, err := Open(ctx, cfg, dial, pin, hint)
	if errors.Is(err, ErrProbeFatal) && ctx.Err() == nil {
		conn, err = Open(ctx, cfg, dial, pin, revision.Newest(false).Version)
	}
	if err == nil || pin != "" || !mayRefuseRevision(err) {
		return conn, err
	}
	for _, version := range olderRevisions(hint + err.Error()) {
		if ctx.Err() != nil {
			break
		}
		conn, again := Open(ctx, cfg, dial, version, "")
		if again == nil || !mayRefuseRevision(again) {
			return conn, again
		}
	}
	return nil, err
}

// olderRevisions returns the handshake's revisions but the newest. Those that
// clues names come first.
func olderRevisions(clues string) []string {
	var named, others []string
	for _, version := range revision.Versions() {
		switch rev := revision.Find(version); {
		case rev.Stateless || rev == revision.Newest(false):
		case strings.Contains(clues, version):
			named = append(named, version)
		default:
			others = append(others, version)
		}
	}
	return slices.Concat(named, others)
}

var aboutRevision = regexp.MustCompile(`(?i)(protocol|mcp)[ _-]?(version|revision)|(unsupported|unknown|invalid|incompatible) (version|protocol)`)

// mayRefuseRevision reports whether another revision might fare better. Any error
// that answers a handshake may mean that. An exit or a server's failure has to
// say so, or every broken server would be started four times.
func mayRefuseRevision(err error) bool {
	status := 0
	if refusal, ok := errors.AsType[*transport.HTTPError](err); ok {
		status = refusal.Status
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return false
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusPreconditionFailed, http.StatusUnprocessableEntity, http.StatusUpgradeRequired:
		return true
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	named := slices.ContainsFunc(revision.Versions(), func(v string) bool { return strings.Contains(err.Error(), v) })
	return errors.As(err, new(*mcp.Error)) || named || aboutRevision.MatchString(err.Error())
}
