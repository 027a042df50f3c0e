package store_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/store/storetest"
)

const counterDirEnv = "STORE_TEST_COUNTER_DIR"

func TestMain(m *testing.M) {
	if path := os.Getenv(counterDirEnv); path != "" {
		if err := count(path); err != nil {
			log.Fatal(err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// count increments a counter, printing each value once it is acknowledged. The
// padding makes a write long enough to be killed in.
func count(path string) error {
	s, err := store.OpenDir(path)
	if err != nil {
		return err
	}
	for range 10_000 {
		n, rev, err := counter(s)
		if err != nil {
			return err
		}
		value := fmt.Appendf(nil, "%d%*s", n+1, 256<<10, "")
		_, err = s.Put(context.Background(), "n", value, store.PutOptions{IfRevision: rev, IfAbsent: rev == ""})
		if err == nil {
			fmt.Println(n + 1)
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

func counter(s store.Store) (int, store.Revision, error) {
	item, err := s.Get(context.Background(), "n")
	if errors.Is(err, store.ErrNotFound) {
		return 0, "", nil
	}
	if err != nil {
		return 0, "", err
	}
	n, err := strconv.Atoi(string(bytes.TrimSpace(item.Value)))
	return n, item.Revision, err
}

func openDir(t *testing.T, path string) *store.Dir {
	t.Helper()
	s, err := store.OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s store.Store, key string, ttl time.Duration) {
	t.Helper()
	if _, err := s.Put(t.Context(), key, []byte("secret"), store.PutOptions{TTL: ttl}); err != nil {
		t.Fatal(err)
	}
}

func glob(t *testing.T, dir, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestDir(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return openDir(t, t.TempDir()) })
}

func TestKilledWritersLoseNothingAcknowledged(t *testing.T) {
	const writers = 3
	path := t.TempDir()
	s := openDir(t, path)
	seen, highest := map[int]bool{}, 0
	for round := range 8 {
		var children []*exec.Cmd
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		for range writers {
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), counterDirEnv+"="+path), w, w
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			children = append(children, cmd)
		}
		w.Close()
		acks := 0
		for lines := bufio.NewScanner(r); lines.Scan(); {
			n, err := strconv.Atoi(lines.Text())
			if err != nil || seen[n] {
				t.Errorf("a writer failed, or won a revision that another won too: %s", lines.Text())
			}
			seen[n], highest = true, max(highest, n)
			if acks++; acks == 10 {
				time.Sleep(time.Duration(round) * 300 * time.Microsecond) // to hit different steps of a write
				for _, cmd := range children {
					_ = cmd.Process.Kill()
				}
			}
		}
		r.Close()
		for _, cmd := range children {
			_ = cmd.Wait()
		}
		if n, _, err := counter(s); err != nil || acks < 10 || n < highest || n > highest+writers {
			t.Fatalf("the counter is at %d, %v, after %d was acknowledged", n, err, highest)
		}
	}
	if left := glob(t, path, "*.tmp"); len(left) > 1 {
		t.Errorf("scratch files pile up: %q", left)
	}
}

func TestUnreadableFilesAreReportedAndKept(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(file, other []byte) []byte
		want  error
	}{
		"empty":     {func(_, _ []byte) []byte { return nil }, store.ErrDamaged},
		"cut":       {func(file, _ []byte) []byte { return file[:len(file)-1] }, store.ErrDamaged},
		"misplaced": {func(_, other []byte) []byte { return other }, store.ErrDamaged},
		"newer":     {func(_, _ []byte) []byte { return []byte("patchbay-store 2\nsecret") }, store.ErrNewerFormat},
	} {
		t.Run(name, func(t *testing.T) {
			path, ctx := t.TempDir(), t.Context()
			s := openDir(t, path)
			put(t, s, "bad", 0)
			file := glob(t, path, "*.item")[0]
			put(t, s, "good", 0)
			own, _ := os.ReadFile(file)
			other, _ := os.ReadFile(slices.DeleteFunc(glob(t, path, "*.item"), func(f string) bool { return f == file })[0])
			spoiled := tc.spoil(own, other)
			if err := os.WriteFile(file, spoiled, 0o600); err != nil {
				t.Fatal(err)
			}

			_, getErr := s.Get(ctx, "bad")
			_, putErr := s.Put(ctx, "bad", nil, store.PutOptions{TTL: time.Hour})
			keys, keysErr := s.Keys(ctx, "")
			for _, err := range []error{getErr, putErr, keysErr, s.Delete(ctx, "bad", store.DeleteOptions{})} {
				if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "secret") {
					t.Errorf("got %v, want %v with the file's name and nothing of its value", err, tc.want)
				}
			}
			if after, err := os.ReadFile(file); err != nil || !bytes.Equal(after, spoiled) {
				t.Errorf("the file changed: %q, %v", after, err)
			}
			if !slices.Equal(keys, []string{"good"}) {
				t.Errorf("the other keys are %q", keys)
			}
		})
	}
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	path := filepath.Join(t.TempDir(), "new", "store")
	put(t, openDir(t, path), "k", 0)
	for _, file := range append(glob(t, path, "*"), path) {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
}

func TestWaitingForALockEndsWithTheContext(t *testing.T) {
	path := t.TempDir()
	s := openDir(t, path)
	put(t, s, "k", 0)
	lock := flock.New(glob(t, path, "*.lock")[0])
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.Get(ctx, "k"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	lock.Close()
	put(t, s, "k", 0)
}

func TestExpiredFilesAreSweptUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir()
		s := openDir(t, path)
		for i := range 64 {
			put(t, s, fmt.Sprint(i), time.Minute)
			time.Sleep(2 * time.Hour)
		}
		if files := glob(t, path, "*.item"); len(files) > 16 {
			t.Errorf("%d expired files are left", len(files))
		}
	})
}

func TestVersion1StaysReadable(t *testing.T) {
	path := t.TempDir()
	if err := os.CopyFS(path, os.DirFS(filepath.Join(testenv.Root(t), "testdata", "store", "v1"))); err != nil {
		t.Fatal(err)
	}
	s := openDir(t, path)
	item, err := s.Get(t.Context(), "greeting")
	if err != nil || string(item.Value) != "hello\n" || item.Revision != "R1" {
		t.Errorf("got %+v, %v", item, err)
	}
	if keys, err := s.Keys(t.Context(), ""); err != nil || !slices.Equal(keys, []string{"greeting"}) {
		t.Errorf("got %q, %v; the other key has expired", keys, err)
	}
}
