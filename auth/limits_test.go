package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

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

func TestASlowLoginAndThePauseAfterAFailedOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		opened := 0
		c := w.newClient(auth.Options{Browser: func(ctx context.Context, login *auth.Login) (url.Values, error) {
			if opened++; opened == 1 {
				return nil, errors.New("closed the window")
			}
			time.Sleep(10*time.Minute - time.Second)
			return w.browser(ctx, login)
		}})
		w.wantError(w.call(c), "closed the window")
		time.Sleep(59 * time.Second)
		w.wantError(w.call(c), "closed the window")
		time.Sleep(2 * time.Second)
		if w.mustCall(c); opened != 2 {
			t.Errorf("the browser was opened %d times", opened)
		}
	})
}

func TestARegistrationServesForADay(t *testing.T) {
	for age, registrations := range map[time.Duration]int{23 * time.Hour: 1, 1000 * time.Hour: 2} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.loggedIn()
			time.Sleep(age)
			if err := c.Login(t.Context()); err != nil {
				t.Fatal(err)
			}
			w.wantCount("register", registrations)
		})
	}
}
