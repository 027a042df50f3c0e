package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/store"
)

// none is the body of a request or a response that has nothing to say.
type none struct{}

// A complaint is an error that is the request's fault, in words for the person.
type complaint string

func (c complaint) Error() string { return string(c) }

// api serves a function that takes and returns JSON.
func api[In, Out any](f func(req *http.Request, user string, in In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		who, _ := user(req) // withCookie has seen to it
		var out Out
		in, err := decode[In](w, req, 512<<10)
		if err == nil {
			out, err = f(req, who, in)
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(out)
		case errors.As(err, new(complaint)):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, store.ErrNotFound):
			http.Error(w, "There is no such chat.", http.StatusNotFound)
		case req.Context().Err() == nil:
			log.Printf("%s failed: %q", req.Pattern, err)
			http.Error(w, "The server could not do that. Its log has the cause.", http.StatusInternalServerError)
		}
	})
}

// decode reads a request's body, if it has one, within limits of size and time.
func decode[T any](w http.ResponseWriter, req *http.Request, limit int64) (in T, err error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(30 * time.Second))
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, limit))
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, &in)
	}
	if err != nil {
		return in, complaint("bad request: " + err.Error())
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end the request's context
	return in, nil
}
