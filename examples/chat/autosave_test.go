package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A user runs one chat after another on one store.
type user struct {
	t     *testing.T
	store string
	model *fakeModel
}

func newUser(t *testing.T) user {
	t.Parallel()
	return user{t, t.TempDir(), newModel(t)}
}

func (u user) start(input io.Reader, args ...string) *process {
	p := newChat(u.t, u.model.with(args...)...)
	p.Env, p.Stdin = append(p.Env, "PATCHBAY_STORE="+u.store), input
	must(p.Start())
	return p
}

func (u user) chat(code int, input string, args ...string) (output string) {
	u.t.Helper()
	p := u.start(strings.NewReader(input), args...)
	p.exits(u.t, code)
	return p.stderr.String() + p.stdout.String()
}

func (u user) saved() []string {
	paths, err := filepath.Glob(filepath.Join(u.store, "saved-chats", "*"))
	must(err)
	return paths
}

func TestContinueTakesUpTheLastConversation(t *testing.T) {
	u := newUser(t)
	inOrder(t, u.chat(0, "bygone\n/new\nfirst\n", "--continue"), "no conversation to continue")
	u.chat(0, "private\n", "--no-save")
	u.chat(0, "/tools\n")
	u.chat(0, "", "--continue", "-p", "second")
	inOrder(t, u.chat(0, "third\n/usage\n", "--continue"), "conversation of 4 messages", "conversation", "30 tokens in", "12 cached")
	request := u.model.request()
	if inOrder(t, request, "first", "second", "third"); strings.Contains(request, "bygone") || len(u.saved()) != 2 {
		t.Errorf("the files are %q, and the request was %s", u.saved(), request)
	}
}

func TestAKilledChatKeepsTheCallsThatItMade(t *testing.T) {
	u := newUser(t)
	p := u.start(strings.NewReader(`call demo__echo {"text":"hang"}`), "--yes")
	await(t, p.stdout.String, "Let me think")
	must(p.Process.Kill())
	_ = p.Wait() // it was killed
	conversation, _, err := readConversation(u.saved()[0])
	if err != nil || len(conversation.Messages) != 3 {
		t.Fatalf("got %+v, %v", conversation, err)
	}
	u.chat(0, "go on\n", "--continue")
	inOrder(t, u.model.request(), "call demo__echo", `"tool_calls"`, `"role":"tool"`, "go on")
}

func TestTwoChatsThatContinueOneConversationBothKeepIt(t *testing.T) {
	u := newUser(t)
	u.chat(0, "shared\n")
	input, keyboard := io.Pipe()
	p := u.start(input, "--continue")
	await(t, p.stderr.String, "Continuing")
	u.chat(0, "left\n", "--continue")
	_, err := io.WriteString(keyboard, "right\n")
	must(err)
	must(keyboard.Close())
	p.exits(t, 0)
	var all string
	for _, path := range u.saved() {
		data, err := os.ReadFile(path)
		must(err)
		all += string(data)
	}
	if strings.Count(all, `"shared"`) != 2 || strings.Count(all, `"left"`) != 1 || strings.Count(all, `"right"`) != 1 {
		t.Errorf("the files hold %s", all)
	}
}

func TestContinueOpensVersion1AndLeavesADamagedFileAlone(t *testing.T) {
	u := newUser(t)
	stored, err := os.ReadFile(filepath.Join("testdata", "chat-v1.json"))
	must(err)
	path := filepath.Join(u.store, "saved-chats", "kept.json")
	must(os.Mkdir(filepath.Dir(path), 0o700))
	must(os.WriteFile(path, stored, 0o600))
	u.chat(0, "more\n", "--continue")
	inOrder(t, u.model.request(), "docs__search", "more")

	must(os.WriteFile(path, stored[:99], 0o600))
	inOrder(t, u.chat(exitUsage, "more\n", "--continue"), "kept.json", "damaged")
	if left, err := os.ReadFile(path); err != nil || len(left) != 99 {
		t.Errorf("the file has %d bytes, %v", len(left), err)
	}
}

func TestAChatThatCannotBeSavedSaysSoOnceAndGoesOn(t *testing.T) {
	u := newUser(t)
	must(os.WriteFile(filepath.Join(u.store, "saved-chats"), nil, 0o600))
	if output := u.chat(0, "one\nsay Two.\n"); strings.Count(output, "not being saved") != 1 || !strings.Contains(output, "Two.") {
		t.Errorf("the chat wrote %s", output)
	}
}
