package schema

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// baseURL is where a schema without "$id" is taken to live.
const baseURL = "mcp://tool/schema.json"

// A source is a decoded schema that is within the limits. After its first
// compilation it is only read.
type source struct {
	doc            any
	subschemas     int
	dynamicAnchors []string // the URL fragments of objects that have one
	patterns       map[string]*pattern
	patternsSize   int
	patternLimit   error
	unicode        bool // patterns have their second reading
}

func parseSource(raw []byte) (*source, error) {
	if len(raw) > maxSchemaBytes {
		return nil, exceeded("schema bytes", maxSchemaBytes)
	}
	doc, err := decode(raw, lastKeyWins)
	if err != nil {
		return nil, err
	}
	if doc.depth > maxSchemaDepth {
		return nil, exceeded("schema depth", maxSchemaDepth)
	}
	admitNulls(doc.value)
	src := &source{doc: doc.value, patterns: map[string]*pattern{}}
	return src, src.survey(doc.value, "#")
}

// survey counts whatever could be a subschema and notes the dynamic anchors.
func (src *source) survey(value any, at string) error {
	const maxLocation = 4096 // the compiler stores one for every subschema
	switch value := value.(type) {
	case bool:
		src.subschemas++
	case []any:
		for i, element := range value {
			if err := src.survey(element, at+"/"+strconv.Itoa(i)); err != nil {
				return err
			}
		}
	case map[string]any:
		src.subschemas++
		if _, ok := value["$dynamicAnchor"].(string); ok {
			src.dynamicAnchors = append(src.dynamicAnchors, at)
		}
		for key, member := range value {
			if len(at)+len(key) > maxLocation {
				return exceeded("bytes in the path of a subschema", maxLocation)
			}
			if err := src.survey(member, at+"/"+url.PathEscape(escapeToken(key))); err != nil {
				return err
			}
		}
	}
	if src.subschemas > maxSubschemas {
		return exceeded("subschemas", maxSubschemas)
	}
	return nil
}

// compile returns a fresh graph: its root and all of its nodes.
func (src *source) compile() (*jsonschema.Schema, []*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	c.UseRegexpEngine(src.pattern)
	if err := c.AddResource(baseURL, src.doc); err != nil {
		return nil, nil, err
	}
	root, err := c.Compile(baseURL)
	if src.patternLimit != nil {
		return nil, nil, src.patternLimit
	}
	if err != nil {
		return nil, nil, explain(err)
	}
	// The target of a dynamic reference need not be reachable from the root.
	starts := []*jsonschema.Schema{root}
	for _, at := range src.dynamicAnchors {
		if node, err := c.Compile(baseURL + at); err == nil {
			starts = append(starts, node)
		}
	}
	nodes := reachable(starts)
	chains := map[*jsonschema.Schema]int{}
	for _, node := range nodes {
		if _, err := chainLength(node, chains); err != nil {
			return nil, nil, err
		}
	}
	return root, nodes, nil
}

func (src *source) pattern(expr string) (jsonschema.Regexp, error) {
	if p, ok := src.patterns[expr]; ok {
		return p, nil
	}
	reading := expr
	if src.unicode {
		reading = inUnicode(expr)
	}
	p, err := compilePattern(reading, maxPatternsSize-src.patternsSize)
	if errors.Is(err, errPatternSize) {
		src.patternLimit = exceeded("size of a schema's patterns", maxPatternsSize)
	}
	if err != nil {
		return nil, err
	}
	p.source, src.patterns[expr] = expr, p
	src.patternsSize += p.size
	return p, nil
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// explain rewords the compiler's errors as one line about the user's schema.
func explain(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("%q is an outside reference or an unsupported dialect, and is not loaded", clip(load.URL))
	}
	if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](meta.Err); ok {
			// Not wrapped: a *mcp.ValidationError stands for a bad instance.
			return errors.New(report(cause).Error())
		}
	}
	return errors.New(clip(strings.ReplaceAll(err.Error(), baseURL, "")))
}

func reachable(starts []*jsonschema.Schema) []*jsonschema.Schema {
	var nodes []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{}
	for len(starts) > 0 {
		node := starts[0]
		starts = starts[1:]
		if !seen[node] {
			seen[node] = true
			nodes = append(nodes, node)
			starts = append(append(starts, inPlace(node)...), elsewhere(node)...)
		}
	}
	return nodes
}

// inPlace returns the subschemas that apply to the same value as s.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	subs := slices.Concat([]*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	subs = slices.AppendSeq(subs, maps.Values(s.DependentSchemas))
	for _, dependency := range s.Dependencies {
		subs = append(subs, schemasIn(dependency)...)
	}
	return slices.DeleteFunc(subs, isNil)
}

// elsewhere returns the subschemas for parts of the value, and the first
// targets of references that are resolved while validating.
func elsewhere(s *jsonschema.Schema) []*jsonschema.Schema {
	subs := slices.Concat(
		[]*jsonschema.Schema{s.RecursiveRef, s.PropertyNames, s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems},
		s.PrefixItems, schemasIn(s.Items), schemasIn(s.AdditionalItems), schemasIn(s.AdditionalProperties))
	subs = slices.AppendSeq(subs, maps.Values(s.Properties))
	subs = slices.AppendSeq(subs, maps.Values(s.PatternProperties))
	if s.DynamicRef != nil {
		subs = append(subs, s.DynamicRef.Ref)
	}
	return slices.DeleteFunc(subs, isNil)
}

func isNil(s *jsonschema.Schema) bool { return s == nil }

func schemasIn(keyword any) []*jsonschema.Schema {
	switch keyword := keyword.(type) {
	case *jsonschema.Schema:
		return []*jsonschema.Schema{keyword}
	case []*jsonschema.Schema:
		return keyword
	}
	return nil
}

// chainLength returns how deeply subschemas nest on one value, starting at s.
// In known, zero marks a node that is being measured.
func chainLength(s *jsonschema.Schema, known map[*jsonschema.Schema]int) (int, error) {
	if n, ok := known[s]; ok {
		if n == 0 {
			return 0, fmt.Errorf("%q refers to itself without end", clip(strings.TrimPrefix(s.Location, baseURL)))
		}
		return n, nil
	}
	known[s] = 0
	longest := 0
	for _, sub := range inPlace(s) {
		n, err := chainLength(sub, known)
		if err != nil {
			return 0, err
		}
		longest = max(longest, n)
	}
	if longest >= maxSchemaDepth {
		return 0, exceeded("schema depth", maxSchemaDepth)
	}
	known[s] = longest + 1
	return longest + 1, nil
}
