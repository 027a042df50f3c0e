package tool

import (
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/session"
)

func TestInstructionsShareTheirRoom(t *testing.T) {
	server := func(name, text string) session.Status {
		return session.Status{Name: name, Info: client.Info{Instructions: text}}
	}
	got := instructions([]session.Status{server("long", strings.Repeat("§", 500)), server("mute", ""), server("short", "0123456789")}, 100)
	if strings.Count(got, "§") != 45 || !strings.Contains(got, "0123456789") || !strings.Contains(got, "limit on instruction bytes") || strings.Contains(got, "mute") {
		t.Errorf("got %s", got)
	}
}
