package host

// Servers returns the definitions of the enabled servers that are now in force,
// with the Host's defaults filled in. Their maps and slices must not be changed.
func (h *Host) Servers() []Server {
	entries := h.config.Load().entries
	servers := make([]Server, len(entries))
	for i, e := range entries {
		servers[i] = e.Server
	}
	return servers
}
