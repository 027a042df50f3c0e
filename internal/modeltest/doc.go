// Package modeltest tests the library against a real model that llama.cpp serves
// on loopback. The tests skip unless scripts/test-model.sh runs them.
package modeltest
