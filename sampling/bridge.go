package sampling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// ErrDeclined is what a hook returns to refuse a request or to withhold its
// answer. The server gets the protocol's code for a refusal.
var ErrDeclined error = &mcp.Error{Code: mcp.CodeRejected, Message: "the user declined the sampling request"}

// Options configure a [Bridge].
type Options struct {
	// Models are those that servers may use. The first is the default.
	Models []Model

	// Approve sees each well-formed request before a model does, and may edit
	// req.Params. An error, such as [ErrDeclined], ends the request. If Approve
	// is nil, every request within the budget is approved.
	Approve func(ctx context.Context, req *Request) error
	// Review sees each answer before the server does, and may edit it. An error
	// withholds it.
	Review func(ctx context.Context, req *Request, result *mcp.CreateMessageResult) error
	// OnUsage is told what each request to a model has cost. Where the model
	// reports nothing, or fails, that is an estimate.
	OnUsage func(origin mcp.Origin, model string, usage llm.Usage)

	// Budget is what each server may spend, unless Budgets has its name.
	Budget  Budget
	Budgets map[string]Budget

	// Logger gets the errors of models, which servers are not shown. Nil is silent.
	Logger *slog.Logger
}

// A Bridge answers sampling requests from language models. A model sees the
// request and nothing else: includeContext and metadata are ignored, and nothing
// is kept from one request to the next but the amounts spent.
//
// A Bridge is safe for concurrent use, and its hooks are called concurrently.
// Budgets go by the server's name, so give each user a Bridge to keep theirs apart.
type Bridge struct {
	opts   Options
	ledger ledger
}

// NewBridge returns a Bridge to the given models.
func NewBridge(opts Options) (*Bridge, error) {
	if len(opts.Models) == 0 {
		return nil, errors.New("sampling: a bridge needs at least one model")
	}
	for i, m := range opts.Models {
		if m.Provider == nil {
			return nil, fmt.Errorf("sampling: model %d (%q) has no provider", i, m.Name)
		}
	}
	opts.Models, opts.Budgets = slices.Clone(opts.Models), maps.Clone(opts.Budgets)
	opts.Logger = contain.Logger(opts.Logger)
	return &Bridge{opts: opts}, nil
}

// Handler returns the handler to grant to servers.
func (b *Bridge) Handler() Handler { return Handler{Sample: b.sample, Tools: true} }

func (b *Bridge) sample(ctx context.Context, req *Request) (*mcp.CreateMessageResult, error) {
	// Nobody is asked to approve what is malformed or over budget.
	ask, err := toRequest(req.Params)
	if err != nil {
		return nil, err
	}
	budget, ok := b.opts.Budgets[req.Origin.Server]
	if !ok {
		budget = b.opts.Budget
	}
	account := b.ledger.account(req.Origin.Server, budget)
	if err := account.admit(); err != nil {
		return nil, err
	}
	if b.opts.Approve != nil {
		if req, err = req.clone(); err != nil {
			return nil, err
		}
		if err := b.opts.Approve(ctx, req); err != nil {
			return nil, err
		}
		if ask, err = toRequest(req.Params); err != nil {
			return nil, err
		}
	}

	model := choose(b.opts.Models, req.Params.ModelPreferences)
	resp, err := b.generate(ctx, req.Origin, account, model, ask)
	if err != nil {
		return nil, err
	}
	result, err := toResult(ask, resp)
	if err != nil {
		return nil, err
	}
	result.Model = cmp.Or(resp.Model, model.Name, "unknown")
	if b.opts.Review != nil {
		if err := b.opts.Review(ctx, req, result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// generate asks the model, and charges the account.
func (b *Bridge) generate(ctx context.Context, origin mcp.Origin, account *account, model Model, ask *llm.Request) (*llm.Response, error) {
	usage := llm.Usage{InputTokens: estimateRequest(ask)}
	output, err := account.reserve(usage.InputTokens, ask.MaxTokens)
	if err != nil {
		return nil, err
	}
	ask.MaxTokens = output
	reserved := usage.InputTokens + output
	defer func() {
		account.settle(reserved, usage.Total())
		if b.opts.OnUsage != nil {
			b.opts.OnUsage(origin, model.Name, usage)
		}
	}()

	// What has streamed is paid for even if the server cancels before the end.
	streamed := 0
	resp, err := model.Provider.Generate(ctx, ask, func(d llm.Delta) { streamed += len(d.Text) + len(d.Reasoning) })
	if err != nil {
		if usage.OutputTokens = tokens(streamed); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A provider's error can name the host's account, endpoint or quota.
		b.opts.Logger.ErrorContext(ctx, "sampling failed", "server", origin.Server, "model", model.Name, "error", err)
		return nil, &failure{mcp.Errorf(mcp.CodeInternalError, "the host's model failed to answer"), err}
	}
	if resp.Usage.Total() > 0 {
		usage = resp.Usage
	} else {
		usage.OutputTokens = max(tokens(streamed), estimateParts(resp.Message.Parts))
	}
	for _, tool := range resp.Omitted {
		b.opts.Logger.WarnContext(ctx, "sampling left out a tool", "server", origin.Server, "tool", tool.Name, "error", tool.Err)
	}
	return resp, nil
}

// clone returns a copy that a hook may edit.
func (r *Request) clone() (*Request, error) {
	data, err := codec.Marshal(r.Params)
	if err != nil {
		return nil, err
	}
	clone := &Request{Origin: r.Origin, Params: new(mcp.CreateMessageParams)}
	return clone, codec.Unmarshal(data, clone.Params)
}

// A failure is an error for the server, with a cause that only the program sees.
type failure struct {
	public *mcp.Error
	cause  error
}

func (f *failure) Error() string   { return f.public.Error() }
func (f *failure) Unwrap() []error { return []error{f.public, f.cause} }
