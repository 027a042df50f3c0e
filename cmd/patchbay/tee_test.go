package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/transcript"
)

func TestTeeIsByteFaithful(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	r.env["COLOR"] = "teal"
	noise := make([]byte, 200<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	input := `{ "id" : 9007199254740993,"method":"a","params":{"password":"sesame"} }` + "\r\n\n \n\x00\xff\n" +
		`{"method":"b","params":["` + strings.Repeat("x", 5<<20) + `"],"id":7}` + "\n" + string(noise) + "\nno newline"
	for _, c := range []struct{ flag, recorded, note string }{
		{"--force", `"text":"no newline","partial":true`, ""},
		{"--redact", `"password":"[redacted]"`, ""},
		{"--max-bytes=2000", `"end":"full"`, "transcript size"},
	} {
		path := filepath.Join(t.TempDir(), "t.jsonl")
		cmd := r.patchbay("tee", "-o", path, c.flag, "--", "recorded", "copy", "42")
		var stdout, stderr bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != 42 || stdout.String() != input {
			t.Errorf("%s: %v, and %d bytes for %d", c.flag, err, stdout.Len(), len(input))
		}
		if r.want(stderr.String(), "\x1b[1m\xffteal", c.note); c.note == "" && stderr.Len() != 9 {
			t.Errorf("%s: standard error has more than the server's: %q", c.flag, &stderr)
		}
		data, err := os.ReadFile(path)
		r.must(err)
		r.want(string(data), c.recorded, `"id":9007199254740993`, `"id":7,"request":true`)
		_, err = transcript.ReadFile(path)
		r.must(err)
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 || c.note != "" && info.Size() > 2000 {
			t.Errorf("%s: mode %v, size %d", c.flag, info.Mode(), info.Size())
		}
	}
}

func TestTeePassesOnHalfALine(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	cmd := r.patchbay("tee", "-o", t.TempDir(), "--", "recorded", "copy", "0")
	in, err := cmd.StdinPipe()
	r.must(err)
	out, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	_, err = io.WriteString(in, `{"id"`)
	r.must(err)
	echoed := make(chan string, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(out, 5))
		echoed <- string(data)
	}()
	r.want(receive(r, echoed), `{"id"`)
	r.must(in.Close())
	r.must(cmd.Wait())
}

func TestTeeKeepsExistingFiles(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	const old = `{"format":"patchbay-transcript","version":1}` + "\n"
	for _, c := range []struct {
		content, flag, command string
		code                   int
		says                   string
	}{
		{old, "--redact", "recorded", 2, "exists"},
		{old, "--force", "no-such-program", 3, "no-such-program"},
		{"my notes\n", "--force", "recorded", 2, "damaged"},
		{strings.Replace(old, "1", "2", 1), "--force", "recorded", 2, "newer"},
	} {
		path := r.file("t.jsonl", c.content)
		r.want(r.exits(c.code, "tee", "-o", path, c.flag, "--", c.command, "copy", "0"), c.says)
		if data, _ := os.ReadFile(path); string(data) != c.content {
			t.Errorf("%q became %q", c.content, data)
		}
	}
	path := r.file("t.jsonl", old)
	r.exits(0, "tee", "-o", path, "--force", "--", "recorded", "copy", "0")
	data, _ := os.ReadFile(path)
	r.want(string(data), `"end":"closed","code":0`)

	r.exits(0, "tee", "-o", filepath.Dir(path), "--", "recorded", "copy", "0")
	r.exits(0, "tee", "-o", filepath.Dir(path), "--", "recorded", "copy", "0")
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 3 {
		t.Errorf("the folder has %v, want a file for each start", entries)
	}
	r.want(r.exits(2, "tee", "-o", path, "recorded"), `must follow "--"`)
	r.want(r.exits(2, "tee", "--", "recorded"), "--output")
	r.want(r.exits(2, "tee", "-o", path, "--redact-text", "(", "--", "recorded"), "--redact-text")
}

func TestTeePassesOnTheEndOfOutput(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	path := filepath.Join(t.TempDir(), "t.jsonl")
	cmd := r.patchbay("tee", "-o", path, "--", "recorded", "mute")
	in, err := cmd.StdinPipe()
	r.must(err)
	out, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	ended := make(chan error, 1)
	go func() {
		_, err := io.ReadAll(out)
		ended <- err
	}()
	r.must(receive(r, ended))
	r.must(in.Close())
	r.must(cmd.Wait())
	data, _ := os.ReadFile(path)
	r.want(string(data), `"end":"exited"`)
}
