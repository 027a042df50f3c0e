package schema

import (
	"time"

	"github.com/patchbay/patchbay/mcp"
)

// Bounds on a schema.
const (
	maxSchemaBytes  = 1 << 20
	maxSchemaDepth  = 128     // of the JSON text, and of subschemas applied to one value
	maxSubschemas   = 10_000  // compiling takes time quadratic in this
	maxPatternsSize = 100_000 // instructions, over all patterns, with repetitions written out
)

// Bounds on a document, be it a schema or an instance.
const (
	maxDepth        = 1024
	maxValues       = 500_000
	maxNumberDigits = 1000 // also the largest exponent: arithmetic is exact
)

// Bounds on one validation. The allowances grow with the instance, so that
// size alone is no reason for a refusal.
const (
	baseSteps     = 200_000
	stepsPerValue = 16
	maxSteps      = 4_000_000

	basePatternSteps    = 1 << 25 // bytes of text times instructions
	patternStepsPerByte = 64

	backtrackTime = 500 * time.Millisecond
)

func exceeded(limit string, most int) error {
	return &mcp.LimitError{Limit: limit, Max: int64(most)}
}
