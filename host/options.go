package host

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/session/search"
	"github.com/patchbay/patchbay/store"
)

// Options configures a Host. Only Servers is needed. The Host keeps the maps and
// slices in it, which must not be changed afterwards.
type Options struct {
	Servers []Server
	// Limits and Supervision fill in the fields that a server leaves zero. Their types
	// give the defaults.
	Limits      client.Limits
	Supervision session.Supervision

	// Drain is how long [Host.Apply] lets the calls under way go on at a server that
	// it removes or replaces, while the new one already runs. By default they are
	// canceled, and the new server starts when the old one has stopped.
	Drain time.Duration

	// Policy applies to every Session.
	Policy session.Policy
	// UserPolicies narrow Policy for the users of a gateway. The first that fits a
	// user applies, and a user whom none fits is refused. [Host.Connect] does not
	// read them, since it knows no groups: give it [SessionOptions.Policy].
	UserPolicies []UserPolicy
	// PinFile names a lock file to read into Policy.Pins. If it is missing,
	// nothing is pinned yet, and so every tool is withheld.
	PinFile string
	// Approver decides on calls that need approval, in Sessions without their own.
	Approver session.Approver
	// Interceptors wrap the calls of every Session, outside its own.
	Interceptors []session.Interceptor
	// Audit, if it has a Logger or there is an AuditFile, records every call.
	Audit session.Audit
	// AuditFile names a file to append audit records to, as JSON Lines. It is
	// used if Audit has no Logger.
	AuditFile string

	// Ranker and ToolBudget are as in [session.Options].
	Ranker     search.Ranker
	ToolBudget session.ToolBudget

	// Info is how the host introduces itself to servers, as in [client.Options].
	Info mcp.Implementation
	// Extensions are announced to every server, as in [client.Options].
	Extensions mcp.Fields
	// Handlers answers servers' requests, in Sessions without their own.
	Handlers client.Handlers
	// Roots, unless it is nil, are the directories that servers are told of, if
	// Handlers has no Roots.
	Roots []string

	// Store keeps logins, revisions and lazy servers' catalogues. The default is
	// files under StoreDir, or without that, memory.
	Store    store.Store
	StoreDir string
	// Browser, if set, logs in whenever a server asks for it, while the request
	// waits. Without it such a server's state is [session.NeedsLogin] until
	// [Host.Login] is called.
	Browser auth.Browser
	// HTTPClient carries all HTTP, OAuth included. The default is a pool that the
	// Host owns, which honours the proxy variables.
	HTTPClient *http.Client
	// Guard, if set, keeps that default off private addresses. It cannot be
	// combined with HTTPClient.
	Guard *client.Guard

	// Logger gets diagnostics. The default is silent.
	Logger *slog.Logger
}

// SessionOptions says whose a Session is. The zero value is the Host's one user.
type SessionOptions struct {
	// User keeps this Session's logins and remembered catalogues apart from
	// other users', and appears in audit records.
	User string
	// Credentials has this user's secrets, by server name. A shared server
	// cannot be given any.
	Credentials map[string]Credentials
	// Handlers replaces the Host's handlers, field by field.
	Handlers client.Handlers
	// Browser replaces the Host's, except for shared servers.
	Browser auth.Browser

	// Policy applies on top of the Host's, and can only narrow it.
	Policy session.Policy
	// Approver replaces the Host's.
	Approver session.Approver
	// Interceptors wrap this Session's calls, inside the Host's.
	Interceptors []session.Interceptor

	// Only, unless it is nil, names those of the Host's servers to connect.
	Only []string
	// Servers are this Session's own, besides the Host's. They cannot be shared.
	// A Command here is run, so never take one from a user.
	Servers []Server
	// EventBuffer is as in [session.Options].
	EventBuffer int
}
