// Package faulttest holds the property tests that put a Session through seeded
// faults, over every transport and in both eras.
//
// To try more seeds, or one that failed:
//
//	go test ./internal/faulttest -seeds 1000
//	go test ./internal/faulttest -first 4711 -seeds 1
package faulttest
