package main

import (
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	tinyPNG = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	tinyPDF = "%PDF-1.4\n\x00"
)

func encoded(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

// chatAmong runs the chat in a directory that holds the files.
func chatAmong(t *testing.T, files map[string]string, input string, args ...string) (stderr string) {
	t.Helper()
	p := newChat(t, append(args, "--no-save", "--config", writeFile(t, `{"mcpServers":{}}`))...)
	for name, data := range files {
		must(os.WriteFile(filepath.Join(p.Dir, name), []byte(data), 0o600))
	}
	p.Stdin = strings.NewReader(input)
	must(p.Start())
	p.exits(t, 0)
	return p.stderr.String()
}

func TestMentionedFilesReachTheModel(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	files := map[string]string{"my notes.txt": "first note", "b c": "second note", "shot.dat": tinyPNG, "paper.pdf": tinyPDF}
	chatAmong(t, files, `Read @"my notes.txt", @b\ c and (see @shot.dat), @paper.pdf. Again @paper.pdf, for @ada or ada@example.com at @example.com`, model.flags...)
	inOrder(t, model.request(), "my notes.txt", "first note", "second note", "data:image/png;base64,"+encoded(tinyPNG), encoded(tinyPDF), "for @ada or", "at @example.com")
	if n := strings.Count(model.request(), encoded(tinyPDF)); n != 1 {
		t.Errorf("the PDF went %d times", n)
	}
}

func TestAFileThatCannotBeAttachedSendsNothing(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	files := map[string]string{"empty.txt": "\ufeff", "a.zip": "PK\x03\x04\x00", "old.csv": "caf\xe9", "one": "1", "most": strings.Repeat("x", maxAttachmentBytes)}
	stderr := chatAmong(t, files, "@missing.txt\n@./\n@empty.txt\n@a.zip\n@old.csv\n@one @most\n@most @one\n", model.flags...)
	inOrder(t, stderr, "missing.txt", "Nothing was sent", "not a regular file", "empty.txt is empty", "a.zip is not a PDF", "old.csv", "as UTF-8",
		"most cannot be attached", "bytes attached to a message", "Attached most", "one cannot be attached")
	if model.request() != "" {
		t.Errorf("the model was sent %.200s", model.request())
	}
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":             "café\n€\n",
		"Notepad":           "\ufeffcafé\r\n€\r\n",
		"PowerShell":        "\xff\xfec\x00a\x00f\x00\xe9\x00\r\x00\n\x00\xac\x20\r\x00\n\x00",
		"big-endian UTF-16": "\xfe\xff\x00c\x00a\x00f\x00\xe9\x00\n\x20\xac\x00\n",
	} {
		if text, ok := decodeText([]byte(data)); !ok || string(text) != "café\n€\n" {
			t.Errorf("%s: got %q, %v", name, text, ok)
		}
	}
}

func TestMentionsComplete(t *testing.T) {
	t.Chdir(t.TempDir())
	must(os.MkdirAll(filepath.Join("my work", "old notes"), 0o700))
	const text = `see @my\ work/o`
	want := []string{`old\ notes` + string(filepath.Separator)}
	if start, words := completeMention(t.Context(), text); text[start:] != "o" || !slices.Equal(words, want) {
		t.Errorf("got %q for %q", words, text[start:])
	}
}

func TestPipedInputJoinsThePrompt(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	for input, want := range map[string]string{
		"\ufeffline 7\r\n@secret.txt": `"explain\n\nline 7\n@secret.txt"`, " \n": `"explain"`, tinyPNG: encoded(tinyPNG),
	} {
		chatAmong(t, map[string]string{"secret.txt": "unasked"}, input, model.with("-p", "explain")...)
		if inOrder(t, model.request(), want); strings.Contains(model.request(), "unasked") {
			t.Error("piped text attached a file")
		}
	}
	_, stderr := pipe(t, exitUsage, strings.Repeat("x", 2*maxAttachmentBytes), model.with("-p", "explain")...)
	inOrder(t, stderr, "piped input", "bytes attached to a message")
}

func TestASilentPipeIsPassedOver(t *testing.T) {
	t.Parallel()
	in, silent, err := os.Pipe()
	must(err)
	for _, end := range []io.Closer{in, silent} {
		defer end.Close()
	}
	p := newChat(t, newModel(t).with("-p", "say Alone.")...)
	p.Stdin = in
	must(p.Start())
	p.exits(t, 0)
	inOrder(t, p.stderr.String()+p.stdout.String(), "Nothing was piped in", "Alone.")
}

func FuzzAttachedText(f *testing.F) {
	for _, seed := range []string{"\xff\xfea\x00\x00\xd8", "\ufeff\xe9", "é\xff", `a @"b c" @d\ e/f`, "@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		if text, ok := decodeText([]byte(data)); ok && !utf8.Valid(text) {
			t.Errorf("%q became %q", data, text)
		}
		if start, _ := completeMention(t.Context(), data); start > len(data) {
			t.Errorf("a word of %q starts at %d", data, start)
		}
	})
}
