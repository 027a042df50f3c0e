// Package wirecheck lets tests check frames against the protocol's own schemas.
package wirecheck

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
)

const tasksSchema = "ext-tasks"

// documents keeps the compiled schemas for all the tests of a process.
var documents sync.Map

// document is the schema file of one revision.
type document struct {
	mu       sync.Mutex
	compiler *jsonschema.Compiler
	prefix   string            // of the location of a definition
	defs     map[string]bool   // the names of the definitions
	methods  map[string]string // the definition of the message with each method
}

func load(path string) (*document, error) {
	if d, ok := documents.Load(path); ok {
		return d.(*document), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	type definition struct {
		Properties struct{ Method struct{ Const string } }
		AllOf      []definition
	}
	type definitions map[string]definition
	var file struct {
		Definitions definitions
		Defs        definitions `json:"$defs"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	d := &document{compiler: jsonschema.NewCompiler(), prefix: "mem:///s#/$defs/", defs: map[string]bool{}, methods: map[string]string{}}
	if file.Defs == nil {
		file.Defs, d.prefix = file.Definitions, "mem:///s#/definitions/"
	}
	for name, def := range file.Defs {
		d.defs[name] = true
		for _, part := range append(def.AllOf, def) {
			d.methods[part.Properties.Method.Const] = name
		}
	}
	delete(d.methods, "")
	root, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err == nil {
		err = d.compiler.AddResource("mem:///s", root)
	}
	documents.Store(path, d)
	return d, err
}

func (d *document) validate(def string, data []byte) error {
	d.mu.Lock()
	schema, err := d.compiler.Compile(d.prefix + def)
	d.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// Checker follows one connection, and fails its test for each invalid frame. It
// learns the revision from the traffic.
type Checker struct {
	tb  testing.TB
	dir string

	mu      sync.Mutex
	version string
	shaken  string               // the revision of the handshake, if there was one
	asked   [2]map[string]string // by sender, the method of each request id
}

// New returns a Checker. If the schemas are missing it says so in the test's log,
// and passes every frame: the rest of the test still runs.
func New(tb testing.TB) *Checker {
	return newChecker(tb, testenv.OptionalData(tb, "the check of frames against the protocol's schemas", "mcp-schema"))
}

func newChecker(tb testing.TB, dir string) *Checker {
	return &Checker{tb: tb, dir: dir, version: mcp.Protocol20260728, asked: [2]map[string]string{{}, {}}}
}

// Client checks a frame that the client sent.
func (c *Checker) Client(frame []byte) { c.report(0, frame) }

// Server checks a frame that the server sent.
func (c *Checker) Server(frame []byte) { c.report(1, frame) }

func (c *Checker) report(sender int, frame []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.check(sender, frame); err != nil {
		c.tb.Errorf("invalid %s frame %.2000s\n%v", c.version, frame, err)
	}
}

func (c *Checker) validate(file, def string, data []byte) error {
	d, err := load(c.dir + "/" + file + ".json")
	if err != nil {
		return err
	}
	return d.validate(def, data)
}

func (c *Checker) check(sender int, frame []byte) error {
	if c.dir == "" {
		return nil
	}
	var batch []json.RawMessage
	if json.Unmarshal(frame, &batch) == nil {
		for _, item := range batch {
			if err := c.check(sender, item); err != nil {
				return err
			}
		}
		return c.validate(c.version, "JSONRPCMessage", frame)
	}
	var m struct {
		ID, Result json.RawMessage
		Method     string
		Params     struct {
			ProtocolVersion string
			Meta            mcp.Meta `json:"_meta"`
		}
	}
	var result struct {
		ProtocolVersion, ResultType string
		Task                        json.RawMessage
	}
	if err := json.Unmarshal(frame, &m); err != nil {
		return err
	}
	_ = json.Unmarshal(m.Result, &result) // absent unless this is a result
	m.Params.Meta.Get(mcp.MetaProtocolVersion, &m.Params.ProtocolVersion)
	if result.ProtocolVersion != "" {
		c.shaken = result.ProtocolVersion
	}
	if v := cmp.Or(m.Params.ProtocolVersion, result.ProtocolVersion, c.handshakeFor(m.Method)); v != "" {
		if _, err := os.Stat(c.dir + "/" + v + ".json"); err == nil {
			c.version = v
		}
	}
	if err := c.validate(c.version, "JSONRPCMessage", frame); err != nil {
		return err
	}
	method := m.Method
	if method == "" {
		method = c.asked[1-sender][string(m.ID)]
	} else if m.ID != nil {
		c.asked[sender][string(m.ID)] = method
	}
	file := c.version
	if file == mcp.Protocol20260728 && (strings.Contains(method, "tasks") || result.ResultType == "task") {
		file = tasksSchema
	}
	d, err := load(c.dir + "/" + file + ".json")
	if err != nil {
		return err
	}
	def, known := d.methods[method]
	switch {
	case result.ResultType == "task" || result.Task != nil:
		return d.validate("CreateTaskResult", m.Result)
	case !known && !strings.Contains(method, "/") && method != mcp.MethodPing:
		return nil // a custom method
	case !known:
		return c.foreign(method)
	case m.Method != "":
		return d.validate(def, frame)
	case m.Result == nil:
		return nil // an error, which JSONRPCMessage covers
	case result.ResultType == "input_required":
		return d.validate("InputRequiredResult", m.Result)
	}
	if def = strings.TrimSuffix(def, "Request") + "Result"; !d.defs[def] {
		def = "EmptyResult"
	}
	return d.validate(def, m.Result)
}

// handshakeFor returns the revision of the handshake if method completes it,
// which may be after a second probe.
func (c *Checker) handshakeFor(method string) string {
	if method == mcp.NotifyInitialized {
		return c.shaken
	}
	return ""
}

// foreign fails a method that belongs to another revision than the current one.
func (c *Checker) foreign(method string) error {
	for _, version := range []string{mcp.Protocol20251125, mcp.Protocol20260728} {
		d, err := load(c.dir + "/" + version + ".json")
		if err != nil {
			return err
		}
		// The probe belongs to the newest revision, whatever is spoken after it.
		if d.methods[method] != "" && method != mcp.MethodDiscover {
			return fmt.Errorf("%s is a method of %s", method, version)
		}
	}
	return nil
}

// StreamServer serves one connection of lines.
type StreamServer interface {
	Serve(ctx context.Context, in io.Reader, out io.Writer) error
}

// WrapClient returns a server like srv that checks what its clients send. What srv
// sends is not judged, since it may misbehave on purpose.
func WrapClient(tb testing.TB, srv StreamServer) StreamServer { return wrapped{New(tb), srv} }

type wrapped struct {
	model *Checker
	srv   StreamServer
}

func (w wrapped) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := newChecker(w.model.tb, w.model.dir)
	follow := func(frame []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.check(1, frame)
	}
	return w.srv.Serve(ctx, io.TeeReader(in, &lines{each: c.Client}), io.MultiWriter(&lines{each: follow}, out))
}

// lines calls each for every whole line written to it.
type lines struct {
	each    func([]byte)
	pending []byte
}

func (l *lines) Write(p []byte) (int, error) {
	if l.pending = append(l.pending, p...); bytes.IndexByte(p, '\n') < 0 {
		return len(p), nil
	}
	for {
		line, rest, found := bytes.Cut(l.pending, []byte{'\n'})
		if !found {
			return len(p), nil
		}
		l.each(line)
		l.pending = rest
	}
}
