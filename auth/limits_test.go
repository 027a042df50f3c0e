package auth_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/mcp"
)

func TestTokenResponseSize(t *testing.T) {
	for padding, fits := range map[int]bool{1<<20 - 200: true, 16 << 20: false} {
		inWorld(t, func(t *testing.T, w *world) {
			w.routes[w.issuer+"/token"] = func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Content-Type", "application/json")
				fmt.Fprint(rw, strings.Repeat(" ", padding))
				w.token(rw, r)
			}
			err := w.call(w.newClient(auth.Options{Browser: w.browser}))
			if limit, over := errors.AsType[*mcp.LimitError](err); fits && err != nil || !fits && (!over || limit.Max != 1<<20) {
				t.Errorf("with %d bytes: %v", padding, err)
			}
		})
	}
}

func TestFiveRedirectsAreFollowed(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		at := w.issuer + oauthPath
		for range 5 {
			w.routes[at], w.routes[at+"x"] = http.RedirectHandler(at+"x", http.StatusFound).ServeHTTP, w.routes[at]
			at += "x"
		}
		w.loggedIn()
	})
}
