package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// resolve finds the absolute path of a command. Unlike exec.LookPath it uses
// the child's PATH, which a config may have set, and the child's directory.
func resolve(command, dir string, env []string, windows bool) (string, error) {
	suffixes := []string{""}
	if windows {
		suffixes = windowsSuffixes(command, getenv(env, "PATHEXT", true))
	}
	if filepath.Base(command) != command {
		if !filepath.IsAbs(command) {
			command = filepath.Join(dir, command)
		}
		path, err := executable(command, suffixes, windows)
		if err != nil {
			return "", err
		}
		return filepath.Abs(path)
	}
	for _, entry := range filepath.SplitList(getenv(env, "PATH", windows)) {
		// A relative entry would run whatever lies in the working directory.
		if !filepath.IsAbs(entry) {
			continue
		}
		if path, err := executable(filepath.Join(entry, command), suffixes, windows); err == nil {
			return path, nil
		}
	}
	if strings.Contains(command, " ") {
		return "", fmt.Errorf("%w (arguments must be given apart from the command)", exec.ErrNotFound)
	}
	return "", exec.ErrNotFound
}

// windowsSuffixes returns the endings to try. The bare name counts only if it
// has one already: beside npx.cmd lies a shell script named npx.
func windowsSuffixes(command, pathext string) []string {
	suffixes := strings.FieldsFunc(strings.ToLower(cmp.Or(pathext, ".com;.exe;.bat;.cmd")),
		func(r rune) bool { return r == ';' })
	if slices.Contains(suffixes, strings.ToLower(filepath.Ext(command))) {
		return append([]string{""}, suffixes...)
	}
	return suffixes
}

func executable(path string, suffixes []string, windows bool) (string, error) {
	cause := fs.ErrNotExist
	for _, suffix := range suffixes {
		info, err := os.Stat(path + suffix)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			cause = err
		case info.IsDir():
			cause = errors.New("it is a directory")
		case !windows && info.Mode()&0o111 == 0:
			cause = fmt.Errorf("it is not executable: %w", fs.ErrPermission)
		default:
			return path + suffix, nil
		}
	}
	return "", cause
}

// batchCommandLine returns the command line on which cmd.exe runs a batch file
// and takes no part of args as a command or a variable.
func batchCommandLine(args []string) (string, error) {
	var line strings.Builder
	line.WriteString(`cmd.exe /d /e:on /v:off /s /c "`)
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", fmt.Errorf("argument %d has a line break, which a batch file cannot be given", i)
		}
		if i > 0 {
			line.WriteByte(' ')
		}
		quoteBatch(&line, arg)
	}
	line.WriteByte('"')
	return line.String(), nil
}

// quoteBatch writes arg in quotes. An inner quote is doubled, so that cmd.exe
// never sees text outside quotes, here or when the batch file passes on %*.
func quoteBatch(line *strings.Builder, arg string) {
	line.WriteByte('"')
	backslashes := 0
	for _, c := range []byte(arg) {
		switch c {
		case '"':
			line.WriteString(strings.Repeat(`\`, backslashes) + `"`)
		case '%':
			// No escape works inside quotes. An empty slice of a built-in
			// variable after each percent sign keeps names from forming.
			line.WriteString("%%cd:~,")
		}
		line.WriteByte(c)
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	line.WriteString(strings.Repeat(`\`, backslashes) + `"`)
}
