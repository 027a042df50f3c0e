package sampling_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/sampling"
)

// expect samples once. With a limit named, it expects a refusal that names it.
func expect(t *testing.T, sample sampler, server, limit string) {
	t.Helper()
	_, err := sample(t.Context(), server, simple())
	if limit == "" && err != nil || limit != "" && (!errors.As(err, new(*mcp.LimitError)) || !strings.Contains(err.Error(), limit)) {
		t.Fatalf("got %v, want %q", err, limit)
	}
}

func TestRequestsPerMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sample := bridge(t, repeating(mcptest.Say("a")), sampling.Options{})
		for range 60 {
			expect(t, sample, "a", "")
		}
		time.Sleep(59 * time.Second)
		expect(t, sample, "a", "requests per minute")
		expect(t, sample, "b", "")
		time.Sleep(time.Second)
		expect(t, sample, "a", "")
	})
}

func TestTokenBudgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, spent := repeating(mcptest.Reply{Text: "a", Usage: llm.Usage{InputTokens: 5, OutputTokens: 45}}), 0
		sample := bridge(t, model, sampling.Options{
			Budget:  sampling.Budget{MaxTokens: 60, TokensPerMinute: 100, TotalTokens: 150},
			Budgets: map[string]sampling.Budget{"trusted": {MaxTokens: -1}},
			OnUsage: func(_ mcp.Origin, _ string, u llm.Usage) { spent += u.Total() },
		})
		expect(t, sample, "a", "")
		expect(t, sample, "a", "")
		expect(t, sample, "a", "tokens per minute")
		time.Sleep(time.Minute)
		expect(t, sample, "a", "")
		time.Sleep(time.Hour)
		expect(t, sample, "a", "tokens in all")
		expect(t, sample, "trusted", "")
		for i, want := range []int{60, 45, 45, 100} {
			if got := model.Requests()[i].MaxTokens; got != want {
				t.Errorf("request %d could use %d tokens, want %d", i, got, want)
			}
		}
		if spent != 200 {
			t.Errorf("reported %d tokens", spent)
		}
	})
}

func TestAPromptOverTheBudgetIsNotSent(t *testing.T) {
	model := mcptest.NewModel()
	_, err := bridge(t, model, sampling.Options{})(t.Context(), "a", simple(`"systemPrompt":"`+strings.Repeat("word", 200_000)+`"`))
	if !errors.As(err, new(*mcp.LimitError)) || len(model.Requests()) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestParallelAndCanceledRequestsCannotOverspend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := repeating(mcptest.Reply{Text: strings.Repeat("abc ", 100), Hang: true})
		sample := bridge(t, model, sampling.Options{Budget: sampling.Budget{TotalTokens: 210}})
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				if _, err := sample(ctx, "a", simple()); !errors.Is(err, context.Canceled) && !errors.As(err, new(*mcp.LimitError)) {
					t.Errorf("got %v", err)
				}
			})
		}
		synctest.Wait()
		cancel()
		wg.Wait()
		if n := len(model.Requests()); n != 2 {
			t.Errorf("%d requests ran", n)
		}
		expect(t, sample, "a", "tokens in all")
	})
}
