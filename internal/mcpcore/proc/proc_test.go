package proc

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEnvironment(t *testing.T) {
	parent := []string{"PATH=/bin", "HOME=/h", "LC_ALL=C", "https_proxy=p", "SystemRoot=C:", "OPENAI_API_KEY=k", "=C:=x"}
	for name, test := range map[string]struct {
		spec Spec
		fold bool
		want string
	}{
		"base and one more": {Spec{Env: map[string]string{"A": "1"}}, false, "A=1 HOME=/h LC_ALL=C PATH=/bin SystemRoot=C: https_proxy=p"},
		"inherited":         {Spec{InheritEnv: true}, false, "HOME=/h LC_ALL=C OPENAI_API_KEY=k PATH=/bin SystemRoot=C: https_proxy=p"},
		"Windows names":     {Spec{Env: map[string]string{"Path": "x"}}, true, "HOME=/h LC_ALL=C Path=x SystemRoot=C: https_proxy=p"},
	} {
		if env, err := environment(parent, test.spec, test.fold); err != nil || strings.Join(env, " ") != test.want {
			t.Errorf("%s: %q, %v", name, env, err)
		}
	}
	if env, _ := environment([]string{"SECRET=1"}, Spec{}, false); env == nil {
		t.Error("a nil environment would make the child inherit everything")
	}
	if _, err := environment(nil, Spec{Env: map[string]string{"A=hidden": ""}}, false); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("bad name: %v", err)
	}
}

func TestResolveByPathExt(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"npx", "npx.cmd", "python3.12.exe"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"Path=" + dir, "PATHEXT=.EXE;.CMD"}
	for command, want := range map[string]string{"npx": "npx.cmd", "npx.cmd": "npx.cmd", "./npx": "npx.cmd", "python3.12": "python3.12.exe"} {
		if got, err := resolve(command, dir, env, true); got != filepath.Join(dir, want) {
			t.Errorf("%s: %q, %v", command, got, err)
		}
	}
	t.Chdir(dir)
	if _, err := resolve("npx", "", []string{"PATH=."}, true); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a relative PATH entry was searched: %v", err)
	}
}

func TestBatchCommandLine(t *testing.T) {
	got, err := batchCommandLine([]string{`C:\a b\npx.cmd`, "", `x"&y`, `%A%`, `d\`, `\"`})
	want := `cmd.exe /d /e:on /v:off /s /c ""C:\a b\npx.cmd" "" "x""&y" "%%cd:~,%A%%cd:~,%" "d\\" "\\""""`
	if err != nil || got != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
	if _, err := batchCommandLine([]string{"a.cmd", "x\ny"}); err == nil {
		t.Error("a line break was accepted")
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	_, err := Start(Spec{Command: "no-such-program", Args: []string{"--token=hidden"}})
	if !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "no-such-program") || strings.Contains(err.Error(), "hidden") {
		t.Errorf("missing command: %v", err)
	}
	_, err = Start(Spec{Command: os.Args[0], Dir: filepath.Join(t.TempDir(), "gone")})
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "working directory") {
		t.Errorf("missing directory: %v", err)
	}
}

func TestStderrIsMadeHarmless(t *testing.T) {
	tail := newTail(nil, []string{"API_TOKEN=s3cr3t-value", "DB=postgres://u:hunter22@db/x", "MODE=verbose"})
	tail.drain(strings.NewReader("\x1b[31mbad\x1b[0m s3cr3t-value\r\n\nhunter22\averbose\n" + strings.Repeat("x", 1<<20) + "\nend"))
	want := []string{"bad [redacted]", "[redacted] verbose", strings.Repeat("x", lineBytes) + "…", "end"}
	if got := tail.last(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
