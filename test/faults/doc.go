// Package faults holds the property tests that put a Session through seeded
// faults, over every transport and in both eras.
//
// To try more seeds, or one that failed:
//
//	go test ./test/faults -seeds 1000
//	go test ./test/faults -first 4711 -seeds 1
package faults
