package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/patchbay/patchbay/store"
)

// Of two writers that read the same revision, only the first gets through.
func Example() {
	ctx := context.Background()
	s := store.NewMemory()
	rev, err := s.Put(ctx, "turn/7", []byte("waiting"), store.PutOptions{IfAbsent: true, TTL: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	for _, replica := range []string{"a", "b"} {
		_, err := s.Put(ctx, "turn/7", []byte("taken by "+replica), store.PutOptions{IfRevision: rev})
		fmt.Println(replica, "lost:", errors.Is(err, store.ErrConflict))
	}
	// Output:
	// a lost: false
	// b lost: true
}

func ExampleOpenDir() {
	path, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(path)

	ctx := context.Background()
	s, err := store.OpenDir(path)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := s.Put(ctx, "notes/1", []byte("hello"), store.PutOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Keys(ctx, "notes/"))
	// Output: [notes/1] <nil>
}
