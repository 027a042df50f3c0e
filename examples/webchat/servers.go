package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/session"
)

type serverInfo struct {
	Name  string        `json:"name"`
	State session.State `json:"state"`
	Tools int           `json:"tools"`
}

func (s *site) listServers(req *http.Request, user string, _ none) ([]serverInfo, error) {
	sess, release, err := s.threads.Session(req.Context(), user)
	if err != nil {
		return nil, err
	}
	defer release()
	err = sess.Settle(req.Context()) // it notices a login that was made on another replica
	servers := []serverInfo{}
	for _, status := range sess.Status() {
		servers = append(servers, serverInfo{status.Name, status.State, status.Tools})
	}
	return servers, err
}

func (s *site) beginLogin(req *http.Request, user string, _ none) (link string, err error) {
	return s.host.BeginLogin(req.Context(), user, req.PathValue("server"))
}

// finishLogin is where a server's login page sends the browser back to.
func (s *site) finishLogin(w http.ResponseWriter, req *http.Request) {
	server := req.PathValue("server")
	who, err := user(req)
	if port, ok := strings.CutPrefix(req.Host, "127.0.0.1:"); ok && err != nil {
		// The chat was opened under the machine's other name, which has the cookie.
		http.Redirect(w, req, "http://localhost:"+port+req.URL.RequestURI(), http.StatusSeeOther)
		return
	}
	if err == nil {
		err = s.host.FinishLogin(req.Context(), who, server, req.URL.Query())
	}
	if err != nil {
		log.Printf("a login failed: %q", err)
		http.Error(w, "The login did not succeed. Go back to the chat, and start it again in this browser.", http.StatusBadRequest)
		return
	}
	if err := s.resumeAfterLogin(req.Context(), who, server); err != nil {
		log.Printf("going on after a login failed: %q", err) // the question's own button still works
	}
	http.Redirect(w, req, "/logged-in.html", http.StatusSeeOther)
}

// resumeAfterLogin sets going the user's recent turns that wait for this login.
func (s *site) resumeAfterLogin(ctx context.Context, user, server string) error {
	page, err := s.threads.List(ctx, user, thread.ListOptions{})
	for _, info := range page.Threads {
		if info.Status != thread.Waiting {
			continue
		}
		key := thread.Key{User: user, ID: info.ID}
		res, failure := s.threads.Load(ctx, key)
		if failure == nil && res.Suspension != nil && slices.ContainsFunc(res.Suspension.Questions, func(q agent.Question) bool { return q.Login == server }) {
			_, failure = s.threads.Start(ctx, key, thread.Input{})
		}
		err = errors.Join(err, failure)
	}
	return err
}
