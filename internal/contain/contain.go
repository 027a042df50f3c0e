// Package contain keeps a panic in what a user supplies from ending the process.
// The library calls such code on goroutines of its own, where the user could not
// recover.
package contain

import "fmt"

// Recover turns the panic of a user's callback into an error. It must be deferred.
func Recover(err *error) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("a callback panicked: %v", v)
	}
}

// Call runs f, and returns its panic as an error.
func Call(f func()) (err error) {
	defer Recover(&err)
	f()
	return nil
}
