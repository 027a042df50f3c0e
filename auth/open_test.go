package auth_test

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/patchbay/patchbay/auth"
)

func TestOnlyWebAddressesReachTheBrowser(t *testing.T) {
	t.Setenv("BROWSER", "patchbay-no-such-browser")
	for address, tried := range map[string]bool{
		"https://site.example/a?b=c": true, "http://127.0.0.1:1/": true,
		"": false, "--help": false, "file:///etc/passwd": false, "javascript:alert(1)": false, "https:no-host": false,
	} {
		if err := auth.OpenBrowser(t.Context(), address); err == nil || errors.Is(err, exec.ErrNotFound) != tried {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
