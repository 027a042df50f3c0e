package auth

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"runtime"
)

// OpenBrowser shows an http or https URL in the program that $BROWSER names, or else
// in the system's browser. No shell sees the URL. It suits [Loopback], and a link
// that a person has agreed to visit.
//
// It does not wait for the browser, which outlives ctx. No error does not mean that
// a page has opened, so print the URL too.
func OpenBrowser(ctx context.Context, address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("auth: only an http or https URL is opened in a browser")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	program, args := "xdg-open", []string{address}
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		program = chosen
	case runtime.GOOS == "darwin":
		program = "open"
	case runtime.GOOS == "windows":
		program, args = "rundll32", []string{"url.dll,FileProtocolHandler", address}
	}
	browser := exec.Command(program, args...)
	if err := browser.Start(); err != nil {
		return err
	}
	go browser.Wait() //nolint:errcheck // it is the user's browser now; this only reaps it
	return nil
}
