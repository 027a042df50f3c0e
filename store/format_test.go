package store

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func FuzzDecodeEntry(f *testing.F) {
	f.Add(encodeEntry(newEntry("k", []byte("v"), time.Hour)), "key\n")
	f.Add([]byte("patchbay-store 2"), "\xff")
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		if _, err := decodeEntry(data); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("an error of no known kind: %v", err)
		}
		want := newEntry(key, data, time.Hour)
		got, err := decodeEntry(encodeEntry(want))
		if err != nil || got.key != key || got.Revision != want.Revision || !bytes.Equal(got.Value, data) || !got.expires.Equal(want.expires) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	file := encodeEntry(newEntry("k", []byte("value"), time.Hour))
	for i := range file {
		if _, err := decodeEntry(file[:i]); err == nil {
			t.Errorf("a cut after %d bytes passed", i)
		}
		for bit := range 8 {
			flipped := bytes.Clone(file)
			flipped[i] ^= 1 << bit
			if _, err := decodeEntry(flipped); err == nil {
				t.Errorf("a flip of bit %d in byte %d passed", bit, i)
			}
		}
	}
}

func TestMemoryDropsExpiredEntriesUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory()
		for i := range 10_000 {
			if _, err := m.Put(t.Context(), fmt.Sprint(i), nil, PutOptions{TTL: 10 * time.Second}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if len(m.entries) > 50 {
			t.Errorf("%d entries are held, of which 10 are alive", len(m.entries))
		}
	})
}
