package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/termtext"
)

func TestCommandsRunInOrderWithoutAModel(t *testing.T) {
	t.Parallel()
	stdout, stderr := pipe(t, 0, "\ufeff/servers\r\n"+`/tools
/tools docs__search
/tools sum of numbers

/call demo:slow {"seconds":0.05}
/call demo__add {"a":1,"b":2}
/call demo:add {"a":"one","b":2}
/call demo:missing
/call demo:echo {"text":
/call demo:echo text
/call
/bogus
hello
/call docs:search {"query":"restarting crashed servers"}
/resources
/read docs://stats
/read docs docs://pages/policy
/prompts
/prompt docs:explain page="outcomes"
/restart demo
/call demo:echo {"text":"the last line has no newline"}`)
	inOrder(t, stdout, "demo  ready", "docs  ready", "demo:echo", "docs:search", "alias docs__search", `"query"`, "demo:add",
		"demo:slow ok", "demo:add ok", `{"sum":3}`, "demo:add tool_error", "/a", "demo:missing protocol_error",
		"docs:search ok", "\nsupervision: ", "docs://stats", `"searches":1`, "# Policy", "docs:explain", "# The four outcomes",
		"Restarted demo", "\nthe last line has no newline\n")
	inOrder(t, stderr, "No model is set", "--base-url", "not valid JSON", "one JSON object", "usage: /call", "no command /bogus", "no model is set")
}

func TestTheHintWithoutAModelIsTwoLines(t *testing.T) {
	t.Parallel()
	if stdout, stderr := pipe(t, 0, "/quit\n/tools\n"); stdout != "" || strings.Count(stderr, "\n") != 2 {
		t.Errorf("stdout = %q, stderr = %q", stdout, stderr)
	}
}

func TestFanOutShowsResultsAsTheyComplete(t *testing.T) {
	t.Parallel()
	p := newChat(t)
	p.Stdin = strings.NewReader(`/fanout demo:slow {"seconds":300}; demo:echo{"text":"quick"}`)
	must(p.Start())
	await(t, p.stdout.String, "demo:echo ok", "(call 2)", "quick")
	if p.Process.Signal(os.Interrupt) != nil {
		t.Skip("this system cannot interrupt a process")
	}
	p.exits(t, exitCanceled)
	inOrder(t, p.stdout.String(), "demo:slow canceled", "1 of 2 calls ok")
}

func TestRootsReachTheServer(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my work")
	must(os.Mkdir(dir, 0o700))
	stdout, stderr := pipe(t, 0, fmt.Sprintf("/roots add %s\n/call demo:roots\n/roots remove %[1]s\n/roots remove .\n/roots remove .\n/call demo:roots\n", dir))
	inOrder(t, stdout, "demo:roots ok", "/my%20work\n", "demo:roots ok", "no folder")
	inOrder(t, stderr, ". is not a root")

	stdout, _ = pipe(t, 0, "/roots\n", "--config", writeFile(t, `{"roots":["from-config"],"mcpServers":{}}`))
	inOrder(t, stdout, "from-config")
}

func TestAPipeNeverAnswersQuestions(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	const input = "/call demo:order\n/call demo:visit\n" + `/call demo:summarize {"text":"say In short."}` + "\n/usage\n"
	stdout, stderr := pipe(t, 0, input, model.flags...)
	inOrder(t, stdout, "Nothing was ordered (cancel)", "answer: cancel", "demo:summarize")
	inOrder(t, stderr, "no terminal", "What would you like?", "may not use the model", "--yes")
	if model.request() != "" {
		t.Error("a server sampled without approval")
	}
	stdout, _ = pipe(t, 0, input, model.with("--yes")...)
	inOrder(t, stdout, "Nothing was ordered (cancel)", "answer: cancel", "demo:summarize ok", "In short.", "sampling by demo", "10 tokens in")
}

func TestTheUserHearsWhySamplingFailed(t *testing.T) {
	t.Parallel()
	stdout, stderr := pipe(t, 0, `/call demo:summarize {"text":"fail"}`, newModel(t).with("--yes")...)
	inOrder(t, stderr, "request to the model failed", "no such model")
	inOrder(t, stdout, "✗ demo:summarize")
}

func TestOneTurnPrintsOnlyTheAnswer(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	stdout, stderr := pipe(t, 0, "", model.with("--yes", "-p", `call demo__echo {"text":"**hi**"}`)...)
	if stdout != "The tool said: **hi**\n" {
		t.Errorf("stdout = %q", stdout)
	}
	inOrder(t, stderr, "demo:echo ok")
	inOrder(t, model.request(), `"model":"openai:as/typed"`)
}

func TestApprovalWithNobodyToAsk(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, policy, flag string
		typed, runs        bool
	}{
		{name: "the model is refused", policy: `{}`},
		{name: "with --yes", policy: `{}`, flag: "--yes", runs: true},
		{name: "autoApprove", policy: `{"autoApprove":["odd one:tou*"]}`, runs: true},
		{name: "autoApprove of another tool", policy: `{"autoApprove":["ask"]}`},
		{name: "harmless", policy: `{"harmless":["touch"]}`, runs: true},
		{name: "typing is approval", policy: `{}`, typed: true, runs: true},
		{name: "but not against a rule", policy: `{"approve":["touch"]}`, typed: true},
		{name: "a rule and --yes", policy: `{"approve":["touch"]}`, flag: "--yes", typed: true, runs: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			config, dir := stubbornConfig(t, `,"policy":`+tt.policy)
			input := "call odd one:touch"
			if tt.typed {
				input = "/" + input
			} else {
				listing, _ := pipe(t, 0, "/tools odd one:touch", "--config", config)
				_, alias, _ := strings.Cut(listing, "alias ")
				input = "call " + strings.Fields(alias)[0] + " {}"
			}
			stdout, _ := pipe(t, 0, input+"\ny\n", newModel(t).with(append(strings.Fields(tt.flag), "--config", config)...)...)
			if ran := exists(dir, "touched"); ran != tt.runs {
				t.Errorf("the tool ran = %v\n%s", ran, stdout)
			} else if !ran {
				inOrder(t, stdout, "--yes")
			}
		})
	}
}

func TestFailuresSetTheExitCode(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	for want, tt := range map[string]struct {
		code int
		args []string
	}{
		"no such model":       {exitFailed, model.with("-p", "fail")},
		"no model is set":     {exitUsage, []string{"-p", "hi"}},
		"the prompt is empty": {exitUsage, []string{"-p", ""}},
		"unexpected argument": {exitUsage, []string{"hello"}},
		"-nope":               {exitUsage, []string{"--nope"}},
		"file.json:2":         {exitUsage, []string{"--config", writeFile(t, "{\n]")}},
	} {
		stdout, stderr := pipe(t, tt.code, "", tt.args...)
		if inOrder(t, stderr, want); stdout != "" {
			t.Errorf("%s: stdout = %q", want, stdout)
		}
	}
}

func TestAFailedServerOrTurnKeepsTheChat(t *testing.T) {
	t.Parallel()
	config := writeFile(t, `{"mcpServers":{"gone":{"command":"no-such-program-anywhere"}}}`)
	stdout, stderr := pipe(t, 0, "/servers\nfail\n/retry\nsay Still here.\n/retry\n", newModel(t).with("--config", config)...)
	inOrder(t, stdout, "gone", "no-such-program-anywhere", "Still here.\n")
	inOrder(t, stderr, "gone: ", "no such model", "no such model", "nothing to retry")
}

func TestRetryAfterAnAnswerBrokeOff(t *testing.T) {
	t.Parallel()
	stdout, _ := pipe(t, 0, "cut\n/retry\n", newModel(t).flags...)
	inOrder(t, stdout, "Half an", "Half an")
}

func TestResourcesAndPromptsReachTheModel(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	pipe(t, 0, "/attach docs://pages/policy\nwhat is this?\n/prompt docs:explain page=outcomes\n", model.flags...)
	inOrder(t, model.request(), "docs://pages/policy", "# Policy", "what is this?", "Noted.", "# The four outcomes")
}

func TestNoControlCharacterGetsOut(t *testing.T) {
	t.Parallel()
	config, _ := stubbornConfig(t, "")
	model := newModel(t)
	stdout, stderr := pipe(t, 0, "/servers\n/tools\n/tools odd one:touch\n/call odd one:touch\n/call odd one:ask\n"+
		"/resources\n/read odd://r\n/prompts\n/prompt odd one:p\nsay said"+hostile+".\ncall x"+hostile+"x {}\n", model.with("--config", config)...)
	inOrder(t, stdout, "odd␛", "Touch␛", "touched␛", "contents␛", "said␛")
	inOrder(t, stderr, "Well?␛", "refused␛")
	answer, _ := pipe(t, 0, "", model.with("-p", "say said"+hostile)...)
	if all := stdout + stderr + answer; termtext.Clean(all) != all {
		t.Errorf("control characters in %q", all)
	}
}

func TestSaveAndResume(t *testing.T) {
	t.Parallel()
	model, file := newModel(t), filepath.Join(t.TempDir(), "my chat.json")
	stdout, _ := pipe(t, 0, `call docs__read {"page":"policy"}`+"\n/save "+file+"\nsay Two.\n/save\n", model.flags...)
	inOrder(t, stdout, "Saved 4 messages", "Saved 6 messages")
	stdout, _ = pipe(t, 0, "/resume "+file+"\nthird\n/usage\n/save\n", model.flags...)
	inOrder(t, stdout, "Resumed 6 messages", "conversation", "40 tokens in", "Saved 8 messages")
	inOrder(t, model.request(), "# Policy", "Two.", "third")

	pipe(t, 0, "/resume "+file+"\n/new\nfresh\n", model.flags...)
	if strings.Contains(model.request(), "third") {
		t.Error("/new kept the old conversation")
	}
}

func TestSaveLeavesOtherFilesAlone(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile(filepath.Join("testdata", "chat-v1.json"))
	must(err)
	var input strings.Builder
	files := map[string]string{}
	for _, text := range []string{
		"", "my notes", `{"version":1}`, string(stored[:len(stored)/2]), `{"format":"patchbay-chat","version":1}`,
		strings.Replace(string(stored), `"version": 1`, `"version": 2`, 1),
	} {
		path := writeFile(t, text)
		files[path] = text
		fmt.Fprintf(&input, "/resume %s\n/save %[1]s\n", path)
	}
	another := writeFile(t, string(stored))
	files[another] = string(stored)
	stdout, stderr := pipe(t, 0, input.String()+"/save "+another, "--yes")
	if stdout != "" || strings.Count(stderr, "left as it is") != len(files) {
		t.Errorf("stdout = %q, stderr:\n%s", stdout, stderr)
	}
	inOrder(t, stderr, "newer format", "another conversation")
	for path, want := range files {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%q became %q, %v", want, got, err)
		}
	}
}

func TestTheStoredFormatStillLoads(t *testing.T) {
	conversation, _, err := readConversation(filepath.Join("testdata", "chat-v1.json"))
	if err != nil || len(conversation.Messages) != 4 || conversation.Messages[1].ToolCalls()[0].Name != "docs__search" {
		t.Errorf("got %+v, %v", conversation, err)
	}
}

func TestAnEndlessLineNamesTheLimit(t *testing.T) {
	t.Parallel()
	_, stderr := pipe(t, exitFailed, strings.Repeat("x", 65<<20), "--config", writeFile(t, `{"mcpServers":{}}`))
	inOrder(t, stderr, "bytes in a line of input")
}

func FuzzTypedArguments(f *testing.F) {
	for _, seed := range []string{`a b:c {"x":1};d`, `x{`, `;`, `k="a \"b" e= c=d`, `a "`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		calls, _ := parseCalls(text, []string{"a b:c"})
		for _, call := range calls {
			if call.name == "" || call.args[0] != '{' || !json.Valid(call.args) {
				t.Errorf("%q gave the call %q %s", text, call.name, call.args)
			}
		}
		pairs, _ := parsePairs(text)
		for key := range pairs {
			if !strings.Contains(text, key+"=") {
				t.Errorf("%q gave the key %q", text, key)
			}
		}
	})
}
