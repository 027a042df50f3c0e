package main

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/agent/thread"
)

func (s *site) listThreads(req *http.Request, user string, _ none) (thread.Page, error) {
	limit, _ := strconv.Atoi(req.FormValue("limit"))
	page, err := s.threads.List(req.Context(), user, thread.ListOptions{Limit: min(max(limit, 0), 1000)})
	for i := range page.Threads {
		page.Threads[i].Failure = nil // its text is for the operator
	}
	if page.Threads != nil {
		err = nil // one thread that cannot be read does not hide the others
	}
	return page, err
}

func (s *site) renameThread(req *http.Request, user string, in struct{ Title string }) (none, error) {
	if in.Title = strings.TrimSpace(in.Title); in.Title == "" || len(in.Title) > 400 {
		return none{}, complaint("The title is empty or too long.")
	}
	return none{}, s.threads.Rename(req.Context(), threadKey(req, user), in.Title)
}

func (s *site) deleteThread(req *http.Request, user string, _ none) (none, error) {
	return none{}, s.threads.Delete(req.Context(), threadKey(req, user))
}

func (s *site) stopThread(req *http.Request, user string, _ none) (none, error) {
	return none{}, s.threads.Stop(req.Context(), threadKey(req, user))
}

func threadKey(req *http.Request, user string) thread.Key {
	return thread.Key{User: user, ID: req.PathValue("id")}
}
