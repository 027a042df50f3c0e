package elicitation_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"unicode"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

func TestTerminalForm(t *testing.T) {
	const firstPass = "\nAda\r\nnope\n\n\n0.5\ny\nlarge, too\n2\nEx, 3\n"
	for _, c := range []struct{ typed, want string }{
		{firstPass + "\ny\n", `accept{"age":30,"name":"Ada","news":true,"old":"b","plan":"l","ratio":0.5,"tags":["x","z"]}`},
		{firstPass + "e\nBo\n\n41\n\n\n\n\n\nyes", `accept{"age":41,"name":"Bo","news":true,"old":"b","plan":"l","ratio":0.5,"tags":["x","z"]}`},
		{firstPass + "n\n", "decline"},
		{firstPass + "c\n", "cancel"},
		{"Ada\n/decline\n", "decline"},
		{"/cancel\n", "cancel"},
		{"Ada\n", "cancel"},
	} {
		var out strings.Builder
		term := &elicitation.Terminal{In: strings.NewReader(c.typed), Out: &out}
		res, err := term.Handler().Handle(t.Context(), formRequest(everyKind))
		if err != nil || string(res.Action)+string(res.Content) != c.want {
			t.Errorf("%q: got %+v, %v\n%s", c.typed, res, err, &out)
		}
		if !strings.Contains(out.String(), `Server "crm" asks, for "signup"`) {
			t.Errorf("the asker is not named:\n%s", &out)
		}
	}
}

func TestTerminalPassesNoControlCharacter(t *testing.T) {
	req := formRequest(strings.ReplaceAll(`{"properties":{"a#":{"type":"string","description":"#","format":"#","pattern":"^#$"},
		"b":{"title":"#","enum":["#"],"default":"#"}}}`, "#", `\u001b[2J\r\u009b\nforged`))
	req.Params.Message, req.Origin.Name = "\x1b]0;x\a\nforged", "\x1b\nforged"
	var out strings.Builder
	term := &elicitation.Terminal{In: strings.NewReader("x\n\n\ny\n"), Out: &out}
	if res, err := term.Handler().Handle(t.Context(), req); err != nil || res.Action != elicitation.Accept {
		t.Fatalf("got %+v, %v", res, err)
	}
	if strings.Contains(out.String(), "\nforged") || strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("printed %q", out.String())
	}
}

func TestTerminalOpensOnlyWithConsent(t *testing.T) {
	const url = "https://bank.example@evil.example/pay"
	for typed, want := range map[string]elicitation.Action{"y\n": elicitation.Accept, "\nn\n": elicitation.Decline, "": elicitation.Cancel} {
		var out strings.Builder
		opened := false
		term := &elicitation.Terminal{In: strings.NewReader(typed), Out: &out, Open: func(context.Context, string) error { opened = true; return nil }}
		res, err := term.Handler().Handle(t.Context(), linkRequest(url))
		if err != nil || res.Action != want || opened != (want == elicitation.Accept) {
			t.Errorf("%q: got %+v, %v, opened %v", typed, res, err, opened)
		}
		if !strings.Contains(out.String(), "Site: evil.example\n  Link: "+url+"\n  Warning:") {
			t.Errorf("printed:\n%s", &out)
		}
	}
}

// ask starts a question and returns where its action or error will arrive.
func ask(ctx context.Context, term *elicitation.Terminal, req *elicitation.Request) <-chan string {
	got := make(chan string, 1)
	go func() {
		if res, err := term.Handler().Handle(ctx, req); err != nil {
			got <- err.Error()
		} else {
			got <- string(res.Action)
		}
	}()
	synctest.Wait()
	return got
}

func TestTerminalWithdrawsAndQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keys := io.Pipe()
		defer keys.Close()
		var out strings.Builder
		term := &elicitation.Terminal{In: in, Out: &out}

		ctx, cancel := context.WithCancel(t.Context())
		withdrawn := ask(ctx, term, formRequest(`{}`))
		cancel()
		if got := <-withdrawn; got != context.Canceled.Error() || !strings.Contains(out.String(), "withdrawn") {
			t.Fatalf("got %q after:\n%s", got, &out)
		}
		_, _ = io.WriteString(keys, "yes\n") // too late, and not meant for the next question
		synctest.Wait()

		first, second := ask(t.Context(), term, formRequest(`{}`)), ask(t.Context(), term, formRequest(`{}`))
		_, _ = io.WriteString(keys, "n\nc\n")
		if a, b := <-first, <-second; a != "decline" || b != "cancel" {
			t.Errorf("got %s, then %s", a, b)
		}
	})
}

func TestTerminalWaitsOnABlockingLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keys := io.Pipe()
		defer keys.Close()
		term := &elicitation.Terminal{In: in, Out: io.Discard}
		done := make(chan struct{})
		req := linkRequest("https://pay.example")
		req.Blocking, req.Done = true, done
		got := ask(t.Context(), term, req)
		_, _ = io.WriteString(keys, "y\n")
		synctest.Wait()
		if len(got) != 0 {
			t.Fatal("returned before the person had finished")
		}
		close(done)
		if action := <-got; action != "accept" {
			t.Errorf("got %s", action)
		}
		_, _ = io.WriteString(keys, "hello\n")
		if line, err := term.ReadLine(t.Context(), "> "); line != "hello" || err != nil {
			t.Errorf("the program's next line is %q, %v", line, err)
		}
	})
}

func TestTerminalLineLimit(t *testing.T) {
	term := &elicitation.Terminal{In: strings.NewReader(strings.Repeat("x", 1<<20+1) + "\nnext\n"), Out: io.Discard}
	_, err := term.ReadLine(t.Context(), "")
	if _, ok := errors.AsType[*mcp.LimitError](err); !ok {
		t.Errorf("got %v", err)
	}
	if line, _ := term.ReadLine(t.Context(), ""); line != "next" {
		t.Errorf("the next line is %.20q", line)
	}
}
