package sampling

import (
	"slices"
	"strings"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// A Model is a model that servers may use.
//
// Of a request's hints, the first that is part of any model's name or aliases
// narrows the choice to those models. The request's priorities then weigh Cost,
// Speed and Intelligence, and a tie goes to the model that is listed first.
type Model struct {
	Name     string
	Provider llm.Provider
	// Aliases name other models that this one stands in for, such as "claude-sonnet".
	Aliases []string
	// Cost, Speed and Intelligence rate the model among the others, from 0 to 1.
	Cost, Speed, Intelligence float64
}

func (m Model) matches(hint string) bool {
	contains := func(name string) bool { return strings.Contains(strings.ToLower(name), hint) }
	return hint != "" && (contains(m.Name) || slices.ContainsFunc(m.Aliases, contains))
}

func (m Model) score(prefs *mcp.ModelPreferences) float64 {
	return weight(prefs.CostPriority)*(1-m.Cost) + weight(prefs.SpeedPriority)*m.Speed + weight(prefs.IntelligencePriority)*m.Intelligence
}

func weight(priority *float64) float64 {
	if priority == nil {
		return 0
	}
	return min(max(*priority, 0), 1)
}

func choose(models []Model, prefs *mcp.ModelPreferences) Model {
	if prefs == nil {
		return models[0]
	}
	for _, hint := range prefs.Hints {
		name := strings.ToLower(hint.Name)
		matching := slices.DeleteFunc(slices.Clone(models), func(m Model) bool { return !m.matches(name) })
		if len(matching) > 0 {
			models = matching
			break
		}
	}
	best := models[0]
	for _, m := range models[1:] {
		if m.score(prefs) > best.score(prefs) {
			best = m
		}
	}
	return best
}
