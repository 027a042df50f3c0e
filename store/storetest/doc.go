// Package storetest checks that an implementation of [store.Store] keeps the
// interface's promises. Its whole test is one call:
//
//	func TestStore(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) store.Store { return openEmptyStore(t) })
//	}
package storetest
