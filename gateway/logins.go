package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/store"
)

// logins takes a browser from a login link through an upstream's OAuth flow.
//
// No URL on the way is worth anything to another person. If Eve could have Bob
// finish her login, she would act with his account; if she could finish his, he
// would put his data into hers. So there are three steps, and each checks the browser:
//
//	start      The browser must be the link's user's. Unless the request shows
//	           that, it is sent to sign in at the OIDC provider.
//	signed-in  The provider says who it is, with a code that fits only this browser.
//	           It is then sent on to the upstream's authorization server.
//	callback   It must be the browser that was sent there.
//
// What lasts from step to step is in a cookie and in the Host's store, so any
// replica can serve each of them.
type logins struct {
	base    string // the URL of the pages, which ends in a slash
	host    *host.Host
	records records
	user    func(*http.Request) (User, error)
	issuer  *issuer // nil if only the program knows its users
	log     *slog.Logger
}

// A dead end is a page that tells a person why the login has stopped.
type deadEnd struct {
	status int
	text   string
}

func (e *deadEnd) Error() string { return e.text }

var (
	errSpentLink = &deadEnd{http.StatusNotFound, "This link has been used, or has expired. Ask your MCP client for a new one."}
	errOtherUser = &deadEnd{http.StatusForbidden, "This link was made for another user, so nothing was connected. Ask your own MCP client for a link."}
	errSignedOut = &deadEnd{http.StatusForbidden, "This browser is not signed in. Sign in, and then open the link again."}
	errElsewhere = &deadEnd{http.StatusForbidden, "This login began in another browser, so nothing was connected. Ask your own MCP client for a link."}
)

// link returns the link for a user's login at a server. The ticket is no credential:
// it only keeps strangers from starting logins.
func (l *logins) link(ctx context.Context, user, server, ticket string) (string, error) {
	return l.base + "start?ticket=" + ticket, l.records.put(ctx, linkKey(ticket), loginRecord{User: user, Server: server})
}

// pending reports whether the login of a link has yet to be made.
func (l *logins) pending(ctx context.Context, ticket string) bool {
	_, _, err := l.records.get(ctx, linkKey(ticket))
	return !errors.Is(err, store.ErrNotFound)
}

// serve serves the page at a path below base.
func (l *logins) serve(w http.ResponseWriter, r *http.Request, page string) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	var err error
	switch server, isCallback := strings.CutPrefix(page, "callback/"); {
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		err = &deadEnd{http.StatusMethodNotAllowed, "Open this link in a browser."}
	case page == "start":
		err = l.start(w, r)
	case page == "signed-in" && l.issuer != nil:
		err = l.signedIn(w, r)
	case isCallback:
		err = l.callback(w, r, server)
	default:
		http.NotFound(w, r)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
		err = errSpentLink
	}
	if end, ok := errors.AsType[*deadEnd](err); ok {
		http.Error(w, end.text, end.status)
	} else if err != nil {
		l.log.Warn("a login failed", "error", err)
		http.Error(w, "The login failed, and the gateway's log says why. Open the link again to retry.", http.StatusBadGateway)
	}
}

func (l *logins) start(w http.ResponseWriter, r *http.Request) error {
	ticket := r.URL.Query().Get("ticket")
	link, _, err := l.records.get(r.Context(), linkKey(ticket))
	if err != nil {
		return err
	}
	browser := l.mark(w, r)
	if user, err := l.user(r); err == nil {
		return l.begin(w, r, link, ticket, user.ID, browser)
	}
	if l.issuer == nil {
		return errSignedOut
	}
	page, err := l.signIn(browser, ticket).page(r.Context())
	if err == nil {
		http.Redirect(w, r, page, http.StatusFound)
	}
	return err
}

func (l *logins) signIn(browser, ticket string) signIn {
	return signIn{issuer: l.issuer, redirect: l.base + "signed-in", browser: browser, ticket: ticket}
}

func (l *logins) signedIn(w http.ResponseWriter, r *http.Request) error {
	ticket, browser := r.URL.Query().Get("state"), l.browser(r)
	link, _, err := l.records.get(r.Context(), linkKey(ticket))
	if err != nil {
		return err
	}
	if browser == "" {
		return errElsewhere
	}
	user, err := l.signIn(browser, ticket).finish(r.Context(), r.URL.Query())
	if err != nil {
		l.log.Warn("a browser did not sign in", "error", err)
		return errSignedOut
	}
	return l.begin(w, r, link, ticket, user, browser)
}

// begin sends the browser of a known user on to the upstream's authorization server.
func (l *logins) begin(w http.ResponseWriter, r *http.Request, link loginRecord, ticket, user, browser string) error {
	if user != link.User {
		return errOtherUser
	}
	// Each server has its own callback, so that none can pass for another's authorization server.
	page, err := l.host.BeginLoginAt(r.Context(), user, link.Server, l.base+"callback/"+url.PathEscape(link.Server))
	if err != nil {
		return err
	}
	target, err := url.Parse(page)
	if err != nil {
		return err
	}
	link.Ticket, link.Browser = ticket, digest(browser)
	if err := l.records.put(r.Context(), visitKey(target.Query().Get("state")), link); err != nil {
		return err
	}
	http.Redirect(w, r, page, http.StatusFound)
	return nil
}

func (l *logins) callback(w http.ResponseWriter, r *http.Request, server string) error {
	// The visit is spent whoever comes, so that a code that was given to the wrong
	// browser cannot be carried back to the right one.
	visit, err := l.records.take(r.Context(), visitKey(r.URL.Query().Get("state")))
	if err != nil {
		return err
	}
	ours := digest(l.browser(r)) == visit.Browser
	if user, err := l.user(r); err == nil {
		ours = user.ID == visit.User
	}
	if !ours || server != visit.Server {
		return errElsewhere
	}
	if r.URL.Query().Get("error") == "access_denied" {
		return &deadEnd{http.StatusForbidden, "Access was denied, so nothing was connected."}
	}
	if err := l.host.FinishLogin(r.Context(), visit.User, visit.Server, r.URL.Query()); err != nil {
		return err
	}
	_, _ = l.records.take(r.Context(), linkKey(visit.Ticket)) // or else it expires
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fmt.Fprintf(w, "You are logged in to %q. You can close this page.\n", visit.Server)
	return nil
}

func (l *logins) cookie() *http.Cookie {
	c := &http.Cookie{Name: "patchbay-login", Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if strings.HasPrefix(l.base, "https:") {
		c.Name, c.Secure = "__Host-"+c.Name, true // which no other host of the domain can set
	}
	return c
}

// browser returns the secret in the browser's cookie, or "".
func (l *logins) browser(r *http.Request) string {
	c, err := r.Cookie(l.cookie().Name)
	if err != nil {
		return ""
	}
	return c.Value
}

// mark is browser, but gives one without a cookie a new one.
func (l *logins) mark(w http.ResponseWriter, r *http.Request) string {
	c := l.cookie()
	if c.Value = l.browser(r); c.Value == "" {
		c.Value = rand.Text()
		http.SetCookie(w, c)
	}
	return c.Value
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
