package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/tool"
)

// A menu keeps a turn's offer of tools and its system prompt up to date. Both stay
// the same from step to step unless the Session changes or a result is kept.
type menu struct {
	scope  *scope
	plan   tool.Plan
	shared bool      // the plan is the Agent's own, so its turns share one base
	final  tool.Tool // final_answer, if the turn has it

	base   *tool.Offer // what the plan gives
	kept   int         // how many kept results offer can read
	offer  *tool.Offer
	system string
}

func newMenu(s *scope) menu {
	own, limits := s.agent.opts.Limits, s.limits
	return menu{
		scope: s,
		plan: tool.Plan{
			Session: s.agent.session, Tools: s.agent.tools, Only: s.state.Settings.Tools,
			MaxTools: limits.Tools, MaxBytes: limits.ToolBytes, InstructionBytes: limits.InstructionBytes,
		},
		shared: s.state.Settings.Tools == nil &&
			limits.Tools == own.Tools && limits.ToolBytes == own.ToolBytes && limits.InstructionBytes == own.InstructionBytes,
	}
}

// searchOnly has tool search offered from now on, however small the catalogue.
func (m *menu) searchOnly() { m.plan.MaxTools, m.shared, m.base = 0, false, nil }

func (m *menu) refresh(ctx context.Context) error {
	base, err := m.current(ctx)
	if err != nil {
		return fmt.Errorf("agent: listing tools: %w", err)
	}
	s := m.scope
	if base == m.base && m.kept == len(s.state.Memory.Kept) {
		return nil
	}
	var extra []tool.Tool
	sections := append([]string{cmp.Or(s.state.Settings.System, s.agent.opts.System)}, base.Prompt...)
	if m.final != nil {
		extra, sections = append(extra, m.final), append(sections, finalPrompt)
	}
	if m.kept = len(s.state.Memory.Kept); m.kept > 0 {
		extra = append(extra, s.results.Tools(s.state.Memory.Kept)...)
	}
	m.base, m.offer = base, base.With(extra...)
	m.system = strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n\n")
	return nil
}

// current builds an offer only if the Session has changed since the last.
func (m *menu) current(ctx context.Context) (*tool.Offer, error) {
	if err := m.plan.Session.Settle(ctx); err != nil { // the last step's calls may have changed the tools
		return nil, err
	}
	if m.base.Current() {
		return m.base, nil
	}
	cache := &m.scope.agent.offer
	if o := cache.Load(); m.shared && o.Current() {
		return o, nil
	}
	o, err := m.plan.Build(ctx)
	if err == nil && m.shared {
		cache.Store(o)
	}
	return o, err
}
