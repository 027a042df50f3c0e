package storetest_test

import (
	"testing"

	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/store/storetest"
)

// An implementation's whole test is one call.
func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return store.NewMemory() })
}

func ExampleRun() {
	testMyStore := func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			s, err := store.OpenDir(t.TempDir()) // yours goes here
			if err != nil {
				t.Fatal(err)
			}
			return s
		})
	}
	_ = testMyStore
}
