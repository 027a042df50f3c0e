// Package system has what the benchmarks need of the operating system.
package system
