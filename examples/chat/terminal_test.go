package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

// A terminal is a shell in a tmux server of its own.
type terminal struct {
	t      *testing.T
	socket string
	env    []string
}

// openTerminal starts the chat with variables set as in "NO_COLOR=1". When the
// chat ends, the shell prints its exit code and whether the terminal is as it was.
func openTerminal(t *testing.T, variables string, args ...string) *terminal {
	if _, err := exec.LookPath("tmux"); err != nil {
		testenv.Missing(t, "tmux")
	}
	dir, err := os.MkdirTemp("", "chat") // the path of a socket must be short
	must(err)
	term := &terminal{t: t, socket: filepath.Join(dir, "tmux"), env: cleanEnv(t)}
	script := `before=$(stty -g); ` + variables + ` "$@"; code=$?; [ "$before" = "$(stty -g)" ] && echo "exit $code, restored"; cat`
	term.tmux(append([]string{"new-session", "-d", "-x", "80", "-y", "24", "-c", dir, "sh", "-c", script, "sh", self(), asChat}, args...)...)
	t.Cleanup(func() {
		term.tmux("kill-server")
		os.RemoveAll(dir)
	})
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	cmd.Env = term.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// text is the screen with its scrollback, and ends in "$".
func (term *terminal) text() string {
	return strings.TrimSpace(term.tmux("capture-pane", "-p", "-S", "-")) + "$"
}

func (term *terminal) shows(parts ...string) {
	term.t.Helper()
	await(term.t, term.text, parts...)
}

// answer waits until the screen ends in prompt, and enters a line.
func (term *terminal) answer(prompt, line string) {
	term.t.Helper()
	term.shows(prompt + "$")
	term.tmux("send-keys", "-l", "--", line, ";", "send-keys", "Enter")
}

func TestInATerminal(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	term := openTerminal(t, "", model.flags...)
	const ready, allow = "\n\n›", "[a]lways · [n]o ›"

	// An approval, which what was typed ahead does not answer.
	term.shows(ready + "$")
	term.press(`call demo__echo {"text":"first"}`, "Enter", "y")
	term.answer(allow, "No, Ask Bob")
	term.shows("Run demo:echo", `"first"`, "The tool said:", "said no", "Ask Bob", "\n› y$")
	term.press("BSpace")

	// An approval of edited arguments, after a mistake in them.
	term.answer(ready, `call demo__echo {"text": "draft"}`)
	term.answer(allow, "e")
	term.answer(`Arguments › {"text":"draft"}`, "!")
	term.shows("one JSON object", `Arguments › {"text":"draft"}!$`)
	term.press("BSpace", "Left", "Left", "ed", "Enter")
	term.answer(`{"text":"drafted"}`+"\n│ Allow? [y]es, once · [e]dit · "+allow, "y")
	term.shows("demo:echo ok", "The tool said:", "drafted")

	// A form, with a mistake, a completion and a second pass.
	term.answer(ready, "call demo__order {}")
	term.answer(allow, "y")
	term.answer("Name ›", "Ada")
	term.shows("Drink [latte] ›$")
	term.press("es", "Tab", "Enter")
	term.answer("Cups [1] ›", "many")
	term.answer("whole number.\n│ Cups [1] ›", "2")
	term.answer("To go [no] ›", "")
	term.answer("[c]ancel ›", "e")
	term.answer("Name [Ada] ›", "")
	term.answer("Drink [espresso] ›", "")
	term.answer("Cups [2] ›", "")
	term.answer("To go [no] ›", "y")
	term.answer("[c]ancel ›", "y")
	term.shows("The tool said: 2 × espresso for Ada, to go.")

	// A progress bar, Ctrl-C, and "always".
	term.answer(ready, `call demo__slow {"seconds":300}`)
	term.answer(allow, "a")
	term.shows("demo:slow", "────", "0%", "of 20$")
	term.press("C-c")
	term.shows("demo:slow canceled", "Canceled.")
	term.answer(ready, `call demo__slow {"seconds":0}`)
	term.shows("The tool said: Worked for 0 s.")

	// Ctrl-C in an answer and in a question.
	term.answer(ready, "hang")
	term.shows("Let me think$")
	term.press("C-c")
	term.answer("Let me think\nCanceled."+ready, "/call demo:order")
	term.shows("Name ›$")
	term.press("C-c")

	// Sampling and a link.
	term.answer("\nCanceled."+ready, `/call demo:summarize {"text":"say Brief."}`)
	term.shows("wants to use your model", "user: say Brief.")
	term.answer(allow, "y")
	term.answer("\nBrief."+ready, "/call demo:visit")
	term.shows("Site: modelcontextprotocol.io")
	term.answer("[c]ancel ›", "n")

	// Markdown, completion, editing and history.
	term.answer("decline."+ready, `say # Head\n- **bold** &#27;[2J`)
	term.shows("\nHead\n\n• bold ␛[2J" + ready + "$")
	inOrder(t, term.tmux("capture-pane", "-p", "-e"), "\x1b[1m", "bold")
	term.press("/ca", "Tab", "ech", "Tab", `{"text":"日本"}`, "Left", "Left", "BSpace", "!", "Enter")
	term.shows("\n日!" + ready + "$")
	term.press("Up", "Left", "Left", "?", "Enter")
	term.shows("\n日!?" + ready + "$")

	// A paste of several lines is one message.
	term.tmux("set-buffer", "one\ntwo", ";", "paste-buffer", "-p")
	term.answer("› one\n  two", "")
	term.shows("Noted." + ready + "$")
	inOrder(t, model.request(), `"one\ntwo"`)

	term.press("C-d")
	term.shows("exit 0, restored")
	if text := term.text(); strings.Contains(text, "Thinking") || strings.Contains(text, "of 20") {
		t.Errorf("the live area left traces:\n%s", text)
	}
}

func TestNoColorInATerminal(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, "NO_COLOR=1", newModel(t).flags...)
	term.answer("›", `say **as**\nwritten`)
	term.answer("\n**as**\nwritten\n\n›", "/call demo:add {}")
	term.shows("tool_error", "\n›$")
	if screen := term.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[[\d;]*m`).MatchString(screen) {
		t.Errorf("styles in %q", screen)
	}
	term.press("C-c")
	term.shows("Ctrl-C again", "\n›$")
	term.press("C-c")
	term.shows("exit 0, restored")
}

func TestOneTurnAsksAtATerminal(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, "", newModel(t).with("-p", `call demo__echo {"text":"hi"}`)...)
	term.answer("[n]o ›", "y")
	term.shows("The tool said: hi", "exit 0, restored")
}

func TestEditingKeysAndTheWindow(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, "", newModel(t).flags...)
	term.shows("\n›$")
	term.press("one two three", "C-w", "C-a", "M-f", "C-k", " 2", "C-b", "C-b", "C-d", "C-e", "M-Enter", "junk", "C-u", "fin")
	term.shows("\n› one2\n  fin$")
	term.press("C-c")
	term.answer("fin\n\n›", "/help") // it fills the window: rows that are folded off its top cannot be erased
	term.shows("Ctrl-D leaves.\n\n›$")

	term.press(strings.Repeat("word ", 40) + "last")
	term.shows("word last$")
	term.tmux("resize-window", "-x", "30", "-y", "24")
	term.shows("s.\n\n› word", "\n  word word word word word\n", "last$")
	if text := term.text(); strings.Count(strings.ReplaceAll(text, "\n", ""), "word") != 40 {
		t.Errorf("the narrower window has rows twice:\n%s", text)
	}
}
