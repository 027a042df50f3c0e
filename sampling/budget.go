package sampling

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// A Budget bounds what one server may spend. A zero field means its default, and
// a negative one means no limit.
//
// A request's maxTokens is lowered to what the budget has left. A request that
// has no room at all is refused with an error that is an [*mcp.LimitError].
type Budget struct {
	MaxTokens         int // in one answer; 8,192 by default
	RequestsPerMinute int // 60 by default
	TokensPerMinute   int // input and output; 200,000 by default
	TotalTokens       int // for the life of the Bridge; no limit by default
}

// A ledger holds the account of each server.
type ledger struct {
	mu       sync.Mutex
	accounts map[string]*account
}

func (l *ledger) account(server string, b Budget) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[server]
	if a == nil {
		a = &account{budget: Budget{
			MaxTokens:         limit(b.MaxTokens, 8192),
			RequestsPerMinute: limit(b.RequestsPerMinute, 60),
			TokensPerMinute:   limit(b.TokensPerMinute, 200_000),
			TotalTokens:       limit(b.TotalTokens, -1),
		}}
		if l.accounts == nil {
			l.accounts = map[string]*account{}
		}
		l.accounts[server] = a
	}
	return a
}

func limit(setting, fallback int) int {
	if n := cmp.Or(setting, fallback); n > 0 {
		return n
	}
	return math.MaxInt / 2 // leaves room to add
}

// An account is what one server has spent. Tokens are reserved while a model
// works, so that parallel requests cannot all spend the same ones.
type account struct {
	budget Budget

	mu              sync.Mutex
	recent          []charge // of the last minute, oldest first
	requests, spent int      // their sums
	total, reserved int
}

type charge struct {
	at               time.Time
	requests, tokens int
}

func (a *account) add(requests, tokens int) {
	a.recent = append(a.recent, charge{time.Now(), requests, tokens})
	a.requests += requests
	a.spent += tokens
	a.total += tokens
}

// room returns how many tokens may be spent now, and the limit that says so.
func (a *account) room() (int, *mcp.LimitError) {
	for len(a.recent) > 0 && time.Since(a.recent[0].at) >= time.Minute {
		a.requests -= a.recent[0].requests
		a.spent -= a.recent[0].tokens
		a.recent = a.recent[1:]
	}
	minute, total := a.budget.TokensPerMinute-a.spent, a.budget.TotalTokens-a.total
	if total <= minute {
		return total - a.reserved, &mcp.LimitError{Limit: "a server's sampling tokens in all", Max: int64(a.budget.TotalTokens)}
	}
	return minute - a.reserved, &mcp.LimitError{Limit: "a server's sampling tokens per minute", Max: int64(a.budget.TokensPerMinute)}
}

// admit counts a request, whether or not it is then approved.
func (a *account) admit() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if room, limit := a.room(); room <= 0 {
		return overBudget(limit)
	}
	if a.requests >= a.budget.RequestsPerMinute {
		return overBudget(&mcp.LimitError{Limit: "a server's sampling requests per minute", Max: int64(a.budget.RequestsPerMinute)})
	}
	a.add(1, 0)
	return nil
}

// reserve sets aside the input, and as much of the output as it returns.
func (a *account) reserve(input, output int) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	room, limit := a.room()
	if output = min(output, a.budget.MaxTokens, room-input); output <= 0 {
		return 0, overBudget(limit)
	}
	a.reserved += input + output
	return output, nil
}

func (a *account) settle(reserved, spent int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reserved -= reserved
	a.add(0, spent)
}

func overBudget(limit *mcp.LimitError) error {
	return &failure{&mcp.Error{Code: mcp.CodeRejected, Message: limit.Error()}, limit}
}

// tokens estimates the tokens in text, for want of the model's tokenizer.
func tokens(bytes int) int { return (bytes + 3) / 4 }

func estimateRequest(req *llm.Request) int {
	n := tokens(len(req.System))
	for _, m := range req.Messages {
		n += 4 + estimateParts(m.Parts)
	}
	for _, t := range req.Tools {
		n += tokens(len(t.Name) + len(t.Description) + len(t.InputSchema))
	}
	return n
}

func estimateParts(parts []llm.Part) int {
	n := 0
	for _, p := range parts {
		switch {
		case p.Type == llm.PartImage:
			n += 1000 // services scale an image down to about this
		case p.Type == llm.PartAudio:
			n += 1 + len(p.Data)/500
		case p.ToolCall != nil:
			n += tokens(len(p.ToolCall.ID) + len(p.ToolCall.Name) + len(p.ToolCall.Arguments))
		case p.ToolResult != nil:
			n += tokens(len(p.ToolResult.CallID)) + estimateParts(p.ToolResult.Parts)
		default:
			n += tokens(len(p.Text))
		}
	}
	return n
}
