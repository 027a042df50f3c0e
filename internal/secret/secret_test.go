package secret

import (
	"strings"
	"testing"
)

func TestIsKey(t *testing.T) {
	for keys, want := range map[string]bool{
		"password X-Api-Key db_pass DBPass SSHKey AWSAuth key1 keys PINs oauth2Token customerIBAN": true,
		"path author keyword monkey compass PATH spin2 URLs":                                       false,
	} {
		for key := range strings.FieldsSeq(keys) {
			if IsKey(key, []string{"iban"}) != want {
				t.Errorf("IsKey(%q) = %v", key, !want)
			}
		}
	}
}

func TestHide(t *testing.T) {
	secrets := []string{"abcdef", "defghi", "redact", "ted] x", ""}
	if got, want := Hide("abcdef x abcdefghi y defghi", secrets), "[redacted] x [redacted] y [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
