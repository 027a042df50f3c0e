package llm_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

var outage = &llm.Error{Status: 503, Message: "down"}

func ask(ctx context.Context, p llm.Provider) (string, error) {
	resp, err := p.Generate(ctx, &llm.Request{}, func(llm.Delta) {})
	if err != nil {
		return "", err
	}
	return resp.Message.Text(), nil
}

func TestWhenFallbackMovesOn(t *testing.T) {
	for name, tt := range map[string]struct {
		first mcptest.Reply
		moves bool
	}{
		"an outage":     {mcptest.Reply{Err: outage}, true},
		"a rate limit":  {mcptest.Reply{Err: &llm.Error{Status: 429}}, true},
		"no quota":      {mcptest.Reply{Err: &llm.Error{Status: 402}}, true},
		"a cut stream":  {mcptest.Reply{Err: llm.ErrIncomplete}, true},
		"a bad request": {mcptest.Reply{Err: &llm.Error{Status: 400}}, false},
		"too long":      {mcptest.Reply{Err: &llm.Error{Status: 413}}, false},
		"a bad key":     {mcptest.Reply{Err: &llm.Error{Status: 401}}, false},
		"after a token": {mcptest.Reply{Text: "half", Err: outage}, false},
	} {
		backup := mcptest.NewModel(mcptest.Say("backup"))
		got, err := ask(t.Context(), llm.Fallback(mcptest.NewModel(tt.first), backup))
		if (got == "backup") != tt.moves || (len(backup.Requests()) == 1) != tt.moves || !tt.moves && !errors.Is(err, tt.first.Err) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestFallbackPassesOverAFailedProviderForAWhile(t *testing.T) {
	for failure, rest := range map[*llm.Error]time.Duration{
		outage:                                 30 * time.Second,
		{Status: 429, RetryAfter: time.Minute}: time.Minute,
		{Status: 429, RetryAfter: time.Hour}:   5 * time.Minute,
		{Status: 402}:                          5 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			second := mcptest.Say("second")
			model := llm.Fallback(mcptest.NewModel(mcptest.Reply{Err: failure}, mcptest.Say("first")), mcptest.NewModel(second, second))
			for i, wait := range []time.Duration{0, rest - time.Second, time.Second} {
				time.Sleep(wait)
				if got, err := ask(t.Context(), model); (got == "first") != (i == 2) || err != nil {
					t.Errorf("%v, request %d: got %q, %v", failure, i, got, err)
				}
			}
		})
	}
}

func TestFallbackWhenAllFail(t *testing.T) {
	limited := &llm.Error{Status: 429}
	model := llm.Fallback(mcptest.NewModel(mcptest.Reply{Err: outage}, mcptest.Say("back")), mcptest.NewModel(mcptest.Reply{Err: limited}))
	if _, err := ask(t.Context(), model); !errors.Is(err, outage) || !errors.Is(err, limited) || llm.KindOf(err) != llm.KindRateLimit {
		t.Errorf("got %v", err)
	}
	if got, err := ask(t.Context(), model); got != "back" {
		t.Errorf("while all rest: got %q, %v", got, err)
	}
	for _, model := range []llm.Provider{llm.Fallback(), llm.Fallback(nil)} {
		if _, err := ask(t.Context(), model); err == nil {
			t.Error("no error without a provider")
		}
	}
}

func TestTheLastFailureGivesTheKind(t *testing.T) {
	for last, want := range map[error]llm.ErrorKind{
		llm.ErrIncomplete: llm.KindOverloaded, errors.New("prompt is too long"): llm.KindTooLong, errors.New("oops"): llm.KindOther,
	} {
		model := llm.Fallback(mcptest.NewModel(mcptest.Reply{Err: &llm.Error{Status: 402}}), mcptest.NewModel(mcptest.Reply{Err: last}))
		if _, err := ask(t.Context(), model); llm.KindOf(err) != want {
			t.Errorf("%v is of the kind %q", err, llm.KindOf(err))
		}
	}
}

func TestTheCallersDeadlineIsAnOutageOnlyAfterALongSilence(t *testing.T) {
	for _, tt := range []struct {
		deadline   time.Duration
		said, next string
	}{{9 * time.Second, "", "first"}, {10 * time.Second, "", "second"}, {time.Minute, "half", "first"}} {
		synctest.Test(t, func(t *testing.T) {
			model := llm.Fallback(mcptest.NewModel(mcptest.Reply{Text: tt.said, Hang: true}, mcptest.Say("first")), mcptest.NewModel(mcptest.Say("second")))
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			_, err := ask(ctx, model)
			if got, _ := ask(t.Context(), model); !errors.Is(err, context.DeadlineExceeded) || got != tt.next {
				t.Errorf("%+v: got %v, and then %q", tt, err, got)
			}
		})
	}
}
