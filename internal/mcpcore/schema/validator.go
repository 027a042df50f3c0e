package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A validator is a compiled graph with a meter wired into every node. It runs
// one validation at a time.
//
// The library has no budget and cannot be canceled. It does call a node's
// Format before it descends, and we have no other use for formats, so the
// meter sits there and unwinds with a panic when it runs out.
type validator struct {
	root *jsonschema.Schema

	steps, stepLimit               int
	weight                         int // of a step: errors copy their path, so depth costs
	patternSteps, patternStepLimit int
	backtracking                   time.Duration
}

// abort is the panic that ends a validation.
type abort struct{ err error }

func newValidator(root *jsonschema.Schema, nodes []*jsonschema.Schema) *validator {
	v := &validator{root: root}
	for _, node := range nodes {
		v.instrument(node)
	}
	return v
}

func (v *validator) validate(doc *document) (err error) {
	v.steps, v.stepLimit = 0, min(baseSteps+stepsPerValue*doc.values+doc.bytes/bytesPerStep, maxSteps)
	v.weight = 1 + doc.depth/16
	v.patternSteps, v.patternStepLimit = 0, patternAllowance(doc.bytes)
	v.backtracking = 0
	defer func() {
		switch r := recover().(type) {
		case nil:
		case abort:
			err = r.err
		default:
			err = fmt.Errorf("schema validation failed: %v", r)
		}
	}()
	err = v.root.Validate(doc.value)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return report(failure)
	}
	return err
}

func patternAllowance(instanceBytes int) int {
	return basePatternSteps + patternStepsPerByte*min(instanceBytes, 1<<24)
}

func (v *validator) instrument(s *jsonschema.Schema) {
	// The library compares with enum and const before it reaches the meter,
	// so they move behind it.
	var literals *jsonschema.Schema
	cost := 1 + len(inPlace(s)) + (len(s.Required)+len(s.Dependencies)+len(s.DependentRequired))/8
	if s.Enum != nil || s.Const != nil {
		literals = &jsonschema.Schema{Enum: s.Enum, Const: s.Const}
		if s.Enum != nil {
			cost += comparisonCost(s.Enum.Values) / 8
		}
		if s.Const != nil {
			cost += comparisonCost(*s.Const) / 8
		}
		s.Enum, s.Const = nil, nil
	}
	for _, names := range s.DependentRequired {
		cost += len(names) / 8
	}
	s.Format = &jsonschema.Format{Validate: func(value any) error {
		v.charge(cost + valueCost(s, value))
		if literals == nil {
			return nil
		}
		if n, ok := value.(json.Number); ok {
			v.charge(cost * (magnitude(string(n)) / 32))
		}
		return literals.Validate(value)
	}}

	if p, ok := s.Pattern.(*pattern); ok {
		s.Pattern = &meteredPattern{p, v}
	}
	if len(s.PatternProperties) > 0 {
		metered := make(map[jsonschema.Regexp]*jsonschema.Schema, len(s.PatternProperties))
		for re, sub := range s.PatternProperties {
			if p, ok := re.(*pattern); ok {
				re = &meteredPattern{p, v}
			}
			metered[re] = sub
		}
		s.PatternProperties = metered
	}
}

func (v *validator) charge(steps int) {
	if v.steps += steps * v.weight; v.steps > v.stepLimit {
		panic(abort{exceeded("schema validation steps", v.stepLimit)})
	}
}

// bytesPerStep is how much text can be read in the time of one step.
const bytesPerStep = 256

// valueCost is what s spends on the value itself. It includes a step for each
// child, since one of the wrong type fails before it reaches the meter.
func valueCost(s *jsonschema.Schema, value any) int {
	switch value := value.(type) {
	case string:
		return len(value) / bytesPerStep
	case json.Number:
		return magnitude(string(value)) / 32
	case map[string]any:
		return len(value) * (1 + len(s.PatternProperties))
	case []any:
		if s.UniqueItems {
			return len(value) + comparisonCost(value)/4
		}
		return len(value)
	}
	return 0
}

// comparisonCost is the cost of comparing with a value, in eighths of a step.
func comparisonCost(value any) int {
	cost := 1
	switch value := value.(type) {
	case json.Number:
		cost += 8 + magnitude(string(value))/4
	case string:
		cost += len(value) / bytesPerStep
	case []any:
		for _, element := range value {
			cost += comparisonCost(element)
		}
	case map[string]any:
		for _, member := range value {
			cost += comparisonCost(member)
		}
	}
	return cost
}

type meteredPattern struct {
	*pattern
	v *validator
}

func (m *meteredPattern) MatchString(s string) bool {
	v := m.v
	if len(s) > (v.patternStepLimit-v.patternSteps)/m.size {
		panic(abort{exceeded("pattern matching steps", v.patternStepLimit)})
	}
	v.patternSteps += len(s) * m.size
	if m.backtracker == nil {
		return m.pattern.MatchString(s)
	}
	start := time.Now()
	ok, err := m.backtracker.MatchString(s)
	if v.backtracking += time.Since(start); err != nil || v.backtracking > 2*backtrackTime {
		panic(abort{exceeded("milliseconds of pattern backtracking", int(backtrackTime.Milliseconds()))})
	}
	return ok
}
