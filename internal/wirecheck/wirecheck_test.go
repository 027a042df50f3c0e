package wirecheck

import (
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

// A witness counts what would fail or end a test.
type witness struct {
	testing.TB
	errors, skips, logs int
}

func (w *witness) Errorf(string, ...any) { w.errors++ }
func (w *witness) Skip(...any)           { w.skips++ }
func (w *witness) Logf(string, ...any)   { w.logs++ }

const (
	hello   = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}`
	unnamed = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{}}`
)

// Where this is skipped, no other package's frames were checked either.
func TestFramesAreCheckedAgainstTheSchemas(t *testing.T) {
	testenv.Data(t, "mcp-schema")
	w := &witness{TB: t}
	c := New(w)
	if c.Client([]byte(hello)); w.errors != 0 {
		t.Error("a valid frame was refused")
	}
	if c.Client([]byte(unnamed)); w.errors != 1 {
		t.Error("an invalid frame passed")
	}
}

func TestWithoutTheSchemasTheTestGoesOn(t *testing.T) {
	t.Setenv("PATCHBAY_TESTDATA", t.TempDir())
	t.Setenv("CI", "")
	w := &witness{TB: t}
	if New(w).Client([]byte(unnamed)); w.errors != 0 || w.skips != 0 || w.logs != 1 {
		t.Errorf("got %+v, want just one line in the log", *w)
	}
}
