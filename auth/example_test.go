package auth_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/store"
)

// A static token goes to the server's origin, and only there.
func Example() {
	show := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q\n", r.Header.Get("Authorization"))
	})
	server, other := httptest.NewServer(show), httptest.NewServer(show)
	defer server.Close()
	defer other.Close()

	c, err := auth.New(auth.Options{Resource: server.URL, Token: "t0ken"})
	if err != nil {
		log.Fatal(err)
	}
	for _, url := range []string{server.URL, other.URL} {
		resp, err := c.HTTPClient().Get(url)
		if err != nil {
			log.Fatal(err)
		}
		_, _ = io.Copy(os.Stdout, resp.Body)
		resp.Body.Close()
	}
	// Output:
	// "Bearer t0ken"
	// ""
}

// A program on the user's machine logs in once and keeps the tokens in files.
func ExampleLoopback() {
	dir, err := os.UserConfigDir()
	if err != nil {
		log.Fatal(err)
	}
	files, err := store.OpenDir(filepath.Join(dir, "mybot"))
	if err != nil {
		log.Fatal(err)
	}
	c, err := auth.New(auth.Options{
		Resource: "https://crm.example/mcp",
		Store:    files,
		Browser: auth.Loopback(func(_ context.Context, url string) error {
			_, err := fmt.Fprintln(os.Stderr, "Log in at", url)
			return err
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Login(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// A web application links to /connect when a request fails with ErrLoginRequired.
func ExampleClient_BeginLogin() {
	shared := store.NewMemory()                         // with several replicas, Redis
	userOf := func(*http.Request) string { return "1" } // from your session cookie

	handle := func(pattern string, step func(*auth.Client, *http.Request) (next string, err error)) {
		http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c, err := auth.New(auth.Options{
				Resource:    "https://crm.example/mcp",
				RedirectURL: "https://chat.example/callback",
				User:        userOf(r),
				Store:       shared,
			})
			var next string
			if err == nil {
				next, err = step(c, r)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			http.Redirect(w, r, next, http.StatusSeeOther)
		})
	}
	handle("GET /connect", func(c *auth.Client, r *http.Request) (string, error) {
		return c.BeginLogin(r.Context())
	})
	handle("GET /callback", func(c *auth.Client, r *http.Request) (string, error) {
		return "/", c.FinishLogin(r.Context(), r.URL.Query())
	})
}
