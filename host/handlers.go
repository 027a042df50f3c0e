package host

import "github.com/patchbay/patchbay/client"

// Handlers returns what answers servers' requests in a Session without handlers
// of its own.
func (h *Host) Handlers() client.Handlers { return h.opts.Handlers }
