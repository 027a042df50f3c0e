// Package schema validates JSON against JSON Schema at a bounded cost, and
// infers schemas from Go types.
//
// Drafts 4, 6, 7, 2019-09 and 2020-12 are understood, and 2020-12 is assumed
// where "$schema" is absent. "format" is an annotation in all of them. A
// reference to a file or to the network fails the compilation.
//
// It departs from the standard where servers do: it reads OpenAPI's "nullable",
// and takes a value that passes with \w, \d and \b meaning all of Unicode.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

// spareValidators is how many idle validators a Schema keeps.
const spareValidators = 4

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	source *source
	rule   *rule
	second func() *Schema // the other reading of its patterns, if they have one

	mu   sync.Mutex
	idle []*validator
}

// Compile compiles a schema. One that is too costly to use gives a
// *mcp.LimitError. The Schema does not keep raw.
func Compile(raw []byte) (*Schema, error) {
	src, err := parseSource(raw)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	s, err := newSchema(src)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	s.second = sync.OnceValue(src.unicodeReading)
	return s, nil
}

func newSchema(src *source) (*Schema, error) {
	root, nodes, err := src.compile()
	if err != nil {
		return nil, err
	}
	s := &Schema{source: src, rule: rules{}.of(root)} // before newValidator rewires the graph
	s.idle = append(s.idle, newValidator(root, nodes))
	return s, nil
}

// Validate checks instance, which must be valid JSON. It returns nil, a
// *mcp.ValidationError, or a *mcp.LimitError when the check would cost too
// much. It does not allocate when the instance passes a simple schema.
//
// Decoders disagree on which of two equal keys counts, so an instance that
// repeats a key must be valid on both readings.
func (s *Schema) Validate(instance []byte) error {
	instance = bytes.TrimSpace(instance)
	if s.rule.check(instance) == valid {
		return nil
	}
	err := s.validateFully(instance)
	if _, refused := errors.AsType[*mcp.ValidationError](err); refused && mayLeaveASCII(instance) && s.second() != nil {
		return s.second().validateFully(instance)
	}
	return err
}

func (s *Schema) validateFully(instance []byte) error {
	v, err := s.acquire()
	if err != nil {
		return err
	}
	defer s.release(v)
	doc, err := decode(instance, lastKeyWins)
	if err != nil {
		return err
	}
	if err := v.validate(doc); err != nil || !doc.repeatsKey {
		return err
	}
	if doc, err = decode(instance, firstKeyWins); err != nil {
		return err
	}
	return v.validate(doc)
}

// acquire returns a validator for the caller alone, since each has one meter.
// Compiling another is better than waiting behind a costly instance.
func (s *Schema) acquire() (*validator, error) {
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		v := s.idle[last]
		s.idle = s.idle[:last]
		s.mu.Unlock()
		return v, nil
	}
	s.mu.Unlock()
	root, nodes, err := s.source.compile()
	if err != nil {
		return nil, err
	}
	return newValidator(root, nodes), nil
}

func (s *Schema) release(v *validator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) < spareValidators {
		s.idle = append(s.idle, v)
	}
}
