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
	if err == nil || pin != "" {
		return conn, err
	}
	// A server that has worked, a moment ago or under an older revision, is not just broken.
	worked := errors.As(err, new(answeredFirst)) || slices.Contains(olderRevisions(""), hint)
	if !mayRefuseRevision(err, worked) {
		return nil, err
	}
	for _, version := range olderRevisions(hint + err.Error()) {
		if ctx.Err() != nil {
			break
		}
		conn, again := Open(ctx, cfg, dial, version, "")
		if again == nil || !mayRefuseRevision(again, worked) {
			return conn, again
		}
	}
	return nil, err
}

// answeredFirst is the failure to open a connection on which the server had answered.
type answeredFirst struct{ error }

func (e answeredFirst) Unwrap() error { return e.error }

// InPlaceOf returns the revisions to offer a server that agreed to one, and then
// refused a request with err because of it. Some repeat whatever a handshake offers,
// and check only the header of later requests.
func InPlaceOf(agreed string, err error) []string {
	refusal, ok := errors.AsType[*transport.HTTPError](err)
	if !ok || refusal.Status != http.StatusBadRequest || !aboutRevision.MatchString(err.Error()) {
		return nil
	}
	return slices.DeleteFunc(olderRevisions(err.Error()), func(version string) bool { return version == agreed })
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
// say so unless the server has worked, or every broken one would be started four times.
func mayRefuseRevision(err error, worked bool) bool {
	status := 0
	if refusal, ok := errors.AsType[*transport.HTTPError](err); ok {
		status = refusal.Status
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity,
		http.StatusUpgradeRequired, http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return true
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*mcp.LimitError)) {
		return false
	}
	if worked && (status >= http.StatusBadRequest || errors.Is(err, transport.ErrDisconnected) && !errors.As(err, new(*Unreachable))) {
		return true
	}
	named := slices.ContainsFunc(revision.Versions(), func(v string) bool { return strings.Contains(err.Error(), v) })
	return errors.As(err, new(*mcp.Error)) || named || aboutRevision.MatchString(err.Error())
}
