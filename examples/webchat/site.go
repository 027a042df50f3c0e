package main

import (
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/patchbay/patchbay/agent/agui"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/store"
)

//go:embed static
var static embed.FS

// A site is one replica.
type site struct {
	store   store.Store
	host    *host.Host
	threads *thread.Threads

	modelName         string
	url               string // as browsers reach it
	appsURL, appsPort string
	loopback          bool
}

func (s *site) routes() (http.Handler, error) {
	runs, err := agui.New(s.threads, agui.Options{User: user, EventBytes: 64 << 20, Logger: slog.Default()})
	pages, _ := fs.Sub(static, "static") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(pages))
	mux.HandleFunc("GET /oauth/{server}", s.finishLogin)
	for pattern, handler := range map[string]http.Handler{
		"POST /agui":                   s.migrated(runs),
		"GET /about":                   s.migrated(api(s.about)),
		"POST /markdown":               api(renderMarkdown),
		"GET /threads":                 api(s.listThreads),
		"PATCH /threads/{id}":          api(s.renameThread),
		"DELETE /threads/{id}":         api(s.deleteThread),
		"POST /threads/{id}/stop":      api(s.stopThread),
		"GET /servers":                 api(s.listServers),
		"POST /servers/{server}/login": api(s.beginLogin),
		"GET /apps":                    api(s.openApp),
		"POST /apps":                   api(s.forwardApp),
		"GET /history":                 s.migrated(plain(s.history)),
		"POST /message":                s.migrated(plain(s.message)),
		"POST /answer":                 s.migrated(plain(s.answer)),
	} {
		mux.Handle(pattern, withCookie(handler))
	}
	return http.NewCrossOriginProtection().Handler(s.guard(mux)), err
}

// guard sets the page's policy. On loopback it answers only to loopback names and
// that of -url, or any site could reach it by pointing its own name there.
func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := hostname(req)
		public, err := url.Parse(s.url)
		if addr, _ := netip.ParseAddr(name); s.loopback && name != "localhost" && !addr.IsLoopback() && (err != nil || name != public.Hostname()) {
			http.Error(w, "use a loopback address", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; media-src data:; frame-src "+s.frameSource(req)+
			"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		next.ServeHTTP(w, req)
	})
}

func hostname(req *http.Request) string { return (&url.URL{Host: req.Host}).Hostname() }

// user returns who is asking. It is a hash, so that the store holds no cookie.
func user(req *http.Request) (string, error) {
	cookie, err := req.Cookie("webchat")
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(cookie.Value))
	return hex.EncodeToString(sum[:16]), nil
}

// withCookie gives a new visitor a cookie, and keeps everyone's for a year more.
// It is Lax so that it comes along when a login returns from another site.
func withCookie(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		cookie, err := req.Cookie("webchat")
		if err != nil {
			cookie = &http.Cookie{Name: "webchat", Value: rand.Text()}
			req.AddCookie(cookie)
		}
		cookie.Path, cookie.MaxAge, cookie.HttpOnly, cookie.SameSite = "/", 365*24*60*60, true, http.SameSiteLaxMode
		http.SetCookie(w, cookie)
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, req)
	})
}

// about is the first request of a page.
func (s *site) about(*http.Request, string, none) (map[string]string, error) {
	return map[string]string{"model": s.modelName}, nil
}
