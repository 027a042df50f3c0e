// Package limits tries the documented default limits just under and far over,
// where a package's own tests do not. The trials that could take much memory run
// on Linux, each in a process of its own under a cap that the kernel enforces.
// They move gigabytes, so they have the build tag "capped": make test-limits.
package limits
