// Package tooldef holds what a tool's definition asks of a call: arguments and
// output that fit its schemas, and headers that mirror its arguments.
package tooldef

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

// DistrustAfter is how old a listing must be before a value that it refuses has
// the tools listed again, without the server having reported a change.
const DistrustAfter = time.Minute

// A Def is a tool's definition, with each part compiled on first use. It is safe
// for concurrent use.
type Def struct {
	input, output part
	tasks         mcp.TaskSupport
	schemas       *schema.Cache

	readHeaders sync.Once
	headers     header.Set
}

// A part is one of the two schemas.
type part struct {
	raw     []byte // nil if the tool has none
	compile sync.Once
	schema  *schema.Schema // nil if it is absent or unusable
}

// New returns the Def of t, whose schemas are compiled through the cache.
func New(t *mcp.Tool, schemas *schema.Cache) *Def {
	d := &Def{input: part{raw: t.InputSchema}, output: part{raw: t.OutputSchema}, schemas: schemas}
	if t.Execution != nil {
		d.tasks = t.Execution.TaskSupport
	}
	return d
}

// CheckInput validates arguments. Those that cannot be checked pass, since they
// are the server's to refuse, and unchecked then says why. A schema that does not
// compile is reported only once.
func (d *Def) CheckInput(args []byte) (unchecked, err error) {
	if unchecked, err = d.input.check(d.schemas, args); err != nil {
		err = fmt.Errorf("invalid arguments: %w", err)
	}
	if unchecked != nil {
		unchecked = fmt.Errorf("its arguments go unchecked: %w", unchecked)
	}
	return unchecked, err
}

// CheckOutput is like CheckInput for structured content, which may be nil.
func (d *Def) CheckOutput(content []byte) (unchecked, err error) {
	if unchecked, err = d.output.check(d.schemas, content); err != nil {
		err = fmt.Errorf("the result does not fit the output schema: %w", err)
	}
	if unchecked != nil {
		unchecked = fmt.Errorf("its output goes unchecked: %w", unchecked)
	}
	return unchecked, err
}

func (p *part) check(schemas *schema.Cache, value []byte) (unchecked, err error) {
	if p.raw == nil {
		return nil, nil
	}
	p.compile.Do(func() { p.schema, unchecked = schemas.Compile(p.raw) })
	switch {
	case p.schema == nil:
		return unchecked, nil
	case value == nil:
		return nil, errors.New("it has no structured content")
	}
	err = p.schema.Validate(value)
	if _, costly := errors.AsType[*mcp.LimitError](err); costly {
		return err, nil
	}
	return nil, err
}

// AsTask reports whether to ask for a task, given whether the caller wants one.
func (d *Def) AsTask(wanted bool) bool {
	return d.tasks == mcp.TaskRequired || d.tasks == mcp.TaskOptional && wanted
}

// Header returns the HTTP headers that mirror args, or nil.
func (d *Def) Header(args []byte) (http.Header, error) {
	// A tool whose schema names them wrongly was left out of the listing.
	d.readHeaders.Do(func() { d.headers, _ = header.Params(d.input.raw) })
	fields, err := d.headers.Values(args)
	if err != nil || len(fields) == 0 {
		return nil, Malformed(err)
	}
	h := http.Header{}
	for _, f := range fields {
		h.Set(f.Name, f.Value)
	}
	return h, nil
}

// Encode turns a caller's arguments into a JSON object of at most that depth.
func Encode(args any, depth int) (_ json.RawMessage, err error) {
	defer contain.Recover(&err) // they may encode themselves
	raw, err := codec.Arguments(args, depth)
	return raw, Malformed(err)
}

// Malformed describes arguments that err kept from making a JSON object. It
// returns nil for nil.
func Malformed(err error) error {
	if err == nil {
		return nil
	}
	if _, limited := errors.AsType[*mcp.LimitError](err); !limited {
		err = &mcp.ValidationError{Violations: []mcp.Violation{{Keyword: "type", Message: "the arguments must be a JSON object: " + err.Error()}}}
	}
	return fmt.Errorf("invalid arguments: %w", err)
}
