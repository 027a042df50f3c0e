//go:build !linux && !windows

package worker

// confine does nothing: macOS has no limit on a process's memory to rely on.
func confine(uint64) {}
