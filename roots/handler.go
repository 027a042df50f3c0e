package roots

import (
	"context"

	"github.com/patchbay/patchbay/mcp"
)

// Handler answers servers that ask for roots, in every protocol revision. The
// zero Handler grants nothing, and the capability is not advertised.
type Handler struct {
	// List returns the roots that the asking server may see. It may be called
	// from several goroutines at once.
	List func(ctx context.Context, origin mcp.Origin) ([]mcp.Root, error)

	// Watch, if set, arranges for changed to be called whenever List would
	// answer differently, until stop is called. The client passes that on to
	// servers whose revision has change notices; the others ask each time.
	Watch func(changed func()) (stop func())
}
