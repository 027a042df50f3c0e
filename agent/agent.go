package agent

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/patchbay/patchbay/agent/internal/kept"
	"github.com/patchbay/patchbay/agent/internal/resources"
	"github.com/patchbay/patchbay/agent/internal/skills"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// Options configure an [Agent]. Only Provider is required.
type Options struct {
	// Provider is the model. It is required.
	Provider llm.Provider

	// System is the system prompt. Servers' instructions follow it.
	System string

	// Tools are offered besides the Session's: see [Func], [Agent.AsTool] and
	// [SubAgent].
	Tools []Tool

	// Resources offers the model list_resources and read_resource, with which it
	// also follows the links in tools' results. It is off by default.
	Resources bool

	// Skills shows the model the names and descriptions of the servers' skills, and
	// offers it load_skill to read one. A skill is its server's text: nothing in it
	// is run, and it permits nothing. It is off by default.
	Skills bool

	// Approve decides on a call before it runs. It returns nil to allow it, [Edit]
	// to allow it with other arguments, [client.ErrSuspend] to leave the question in
	// the store, or any other error to refuse, which the model reads. It is called
	// on the goroutine of Run, for each of a step's calls in order, before any of
	// them starts. If an interceptor then changes a call's arguments, it is asked
	// again about those.
	//
	// It sees every call whose arguments are valid. For a tool whose NeedsApproval
	// is set, its yes is the approval that policy demands, and the Session's
	// Approver is not asked. If it is nil, the Session alone decides; its Approver
	// may suspend and edit in the same way.
	Approve func(context.Context, Call) error

	// Store keeps suspended turns, and results that are too large to show. Without
	// one no turn can be suspended, and the Agent keeps the latest 64 MiB of such
	// results in memory.
	Store store.Store

	// Media lists the MIME types of tool results that the model takes besides
	// text; it gets a note in place of the others. Nil means PNG, JPEG, GIF and
	// WebP. An empty list suits a model that reads only text.
	Media []string

	// Compaction, if set, has a history that nears [Limits].ContextTokens compacted.
	// By default its oldest part is left out.
	Compaction *Compaction

	// Limits are the budgets of each turn, and Hooks wrap its parts. The zero value
	// of each works.
	Limits Limits
	Hooks  Hooks
}

var defaultMedia = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// An Agent runs turns over one Session. It is safe for concurrent use with
// different conversations, and needs no closing.
type Agent struct {
	session *session.Session
	opts    Options
	given   Limits // opts.Limits without the defaults, some of which follow from others
	tools   []tool.Tool
	offer   atomic.Pointer[tool.Offer]
	schemas *schema.Cache
	recent  kept.Recent
}

// New returns an Agent that uses the tools of s. It fails if one of opts.Tools has
// the name of another, of one of the Session's or of one of the Agent's own.
//
// An Agent that needs no server takes the Session that session.Connect(ctx, nil, nil) gives.
func New(s *session.Session, opts Options) (*Agent, error) {
	if s == nil {
		return nil, errors.New("agent: a Session is required; session.Connect(ctx, nil, nil) gives one without servers")
	}
	budget := s.ToolBudget()
	opts.Limits = opts.Limits.or(Limits{Tools: budget.Count, ToolBytes: budget.Bytes})
	a, err := configure(opts)
	if err != nil {
		return nil, err
	}
	for _, t := range a.tools {
		name := t.Definition().Alias
		if served, _ := s.Tool(name); served.QualifiedName != "" {
			return nil, fmt.Errorf("agent: the tool name %q is taken by %s", name, served.QualifiedName)
		}
	}
	a.session = s
	return a, nil
}

// configure returns an Agent that has no Session yet.
func configure(opts Options) (*Agent, error) {
	if opts.Provider == nil {
		return nil, errors.New("agent: a Provider is required")
	}
	opts.Store = contain.Store(opts.Store)
	a := &Agent{opts: opts, given: opts.Limits, schemas: schema.NewCache(256), recent: kept.Recent{MaxBytes: 64 << 20}}
	var err error
	if a.opts.Limits, err = a.given.withDefaults(); err != nil {
		return nil, err
	}
	if a.opts.Media = slices.Clone(opts.Media); opts.Media == nil {
		a.opts.Media = defaultMedia
	}
	for _, t := range opts.Tools {
		a.tools = append(a.tools, tool.Open(tool.Handle(t)))
	}
	if opts.Resources {
		a.tools = append(a.tools, resources.Tools()...)
	}
	if opts.Skills {
		a.tools = append(a.tools, skills.New())
	}
	if err := checkNames(a.tools); err != nil {
		return nil, err
	}
	return a, nil
}

func checkNames(tools []tool.Tool) error {
	taken := []string{toolview.SearchTools, toolview.DescribeTool, toolview.CallTool, kept.ReadResult, kept.SearchResult, finalAnswer}
	for _, t := range tools {
		if t == nil {
			return errors.New("agent: Options.Tools has a zero Tool")
		}
		name := t.Definition().Alias
		if err := checkName(name); err != nil {
			return err
		}
		if slices.Contains(taken, name) {
			return fmt.Errorf("agent: the tool name %q is taken by another of the Agent's tools", name)
		}
		taken = append(taken, name)
	}
	return nil
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func checkName(name string) error {
	if !toolName.MatchString(name) {
		return fmt.Errorf("agent: the tool name %q is not 1 to 64 letters, digits, _ and -", name)
	}
	return nil
}

// guard turns a panic in the user's code into an error.
func guard(what string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("agent: panic in %s: %v", what, p)
		}
	}()
	return f()
}
