// Package model tests the library against a real model that llama.cpp serves
// on loopback. The tests skip unless run.sh runs them.
package model
