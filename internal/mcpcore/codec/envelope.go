package codec

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/patchbay/patchbay/mcp"
)

// ErrNotMessage is wrapped by the error for JSON that is no JSON-RPC message.
var ErrNotMessage = errors.New("not a JSON-RPC message")

// Envelope is a JSON-RPC message taken apart. Its fields are parts of the parsed
// data. A member that is absent or null is nil, except for a null Result.
type Envelope struct {
	Version []byte // raw; Parse does not insist on "2.0"
	ID      []byte // raw: a string or a number
	Method  []byte // unquoted; nil in a response
	Params  []byte
	Result  []byte
	Error   []byte

	// NullID tells an id that is null from one that is absent.
	NullID bool

	seen  uint8  // a bit for each member above
	fault string // the first thing that was wrong with them
}

// Parse checks one message, which is not a batch, in a single pass. The error is
// a *SyntaxError, an *mcp.LimitError or wraps [ErrNotMessage]. Even then the
// Envelope has the members that were read, so that the id can be answered.
func Parse(data []byte, maxDepth int) (Envelope, error) {
	var env Envelope
	s := scanner{data: data, maxDepth: min(maxDepth, deepest)}
	i := space(data, 0)
	if s.at(i) == '{' {
		i = s.container(i, 1, '}', &env)
	} else {
		i = s.value(i, 0)
		env.reject("it is not an object")
	}
	if err := s.finish(i); err != nil {
		return env, err
	}
	if env.Error != nil && IsNull(env.Result) {
		env.Result = nil
	}
	switch response := env.Result != nil || env.Error != nil; {
	case env.Method == nil && !response:
		env.reject("it has no method, result or error")
	case env.Method != nil && response:
		env.reject("it is both a request and a response")
	case env.Result != nil && env.Error != nil:
		env.reject("it has both a result and an error")
	}
	if env.fault != "" {
		return env, fmt.Errorf("%w: %s", ErrNotMessage, env.fault)
	}
	return env, nil
}

func (e *Envelope) reject(fault string) {
	if e.fault == "" {
		e.fault = fault
	}
}

func (e *Envelope) set(name, value []byte) {
	var field *[]byte
	var bit uint8
	switch string(name) {
	case "jsonrpc":
		field, bit = &e.Version, 1
	case "id":
		field, bit = &e.ID, 2
	case "method":
		field, bit = &e.Method, 4
	case "params":
		field, bit = &e.Params, 8
	case "result":
		field, bit = &e.Result, 16
	case "error":
		field, bit = &e.Error, 32
	default:
		return
	}
	// Two readers of one message must never see different things in it.
	if e.seen&bit != 0 {
		e.reject("it has the key " + string(name) + " twice")
		return
	}
	e.seen |= bit
	switch {
	case value[0] == 'n' && field != &e.Result:
		e.NullID = e.NullID || field == &e.ID
	case field == &e.ID && !isID(value):
		e.reject("its id is neither a string nor a number")
	case field == &e.Method:
		if e.Method = UnquoteBytes(value); e.Method == nil {
			e.reject("its method is not a string")
		}
	default:
		*field = value
	}
}

func isID(value []byte) bool { return value[0] == '"' || value[0] == '-' || value[0]-'0' <= 9 }

// Int reads an id or token that was sent as a positive integer. Some peers give
// it back as a string or with a fraction of zero. It returns 0 for anything else.
func Int(value []byte) int64 {
	if IsString(value) {
		value = value[1 : len(value)-1]
	}
	if value = bytes.TrimSuffix(value, []byte(".0")); len(value) > 18 {
		return 0
	}
	var n int64
	for _, c := range value {
		if c-'0' > 9 {
			return 0
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

// DecodeError reads the error member of a response, however it is shaped. The
// result never has the code 0.
func DecodeError(value []byte) *mcp.Error {
	e := &mcp.Error{Code: mcp.CodeInternalError, Message: Unquote(Get(value, "message")), Data: bytes.Clone(Get(value, "data"))}
	if code, err := strconv.Atoi(string(bytes.Trim(Get(value, "code"), `"`))); err == nil && code != 0 {
		e.Code = code
	}
	if IsString(value) {
		e.Message = Unquote(value)
	}
	if e.Message == "" {
		e.Message = "the peer gave no reason"
	}
	return e
}

// AppendRequest appends the start of a request, up to where its params go. The
// caller appends those and a closing brace.
func AppendRequest(dst []byte, id int64, method string) []byte {
	dst = strconv.AppendInt(append(dst, `{"jsonrpc":"2.0","id":`...), id, 10)
	dst = AppendString(append(dst, `,"method":`...), method)
	return append(dst, `,"params":`...)
}

// AppendResponse appends the start of a response, up to where its result goes.
// The caller appends that and a closing brace.
func AppendResponse(dst, id []byte) []byte {
	return append(append(append(dst, `{"jsonrpc":"2.0","id":`...), id...), `,"result":`...)
}

// AppendNotification appends a whole notification. Params may be nil.
func AppendNotification(dst []byte, method string, params []byte) []byte {
	dst = AppendString(append(dst, `{"jsonrpc":"2.0","method":`...), method)
	if params != nil {
		dst = AppendRaw(append(dst, `,"params":`...), params)
	}
	return append(dst, '}')
}

// AppendError appends a whole error response. A nil id is left out.
func AppendError(dst, id []byte, e *mcp.Error) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if id != nil {
		dst = append(append(dst, `,"id":`...), id...)
	}
	code := e.Code
	if code == 0 {
		code = mcp.CodeInternalError
	}
	dst = strconv.AppendInt(append(dst, `,"error":{"code":`...), int64(code), 10)
	dst = AppendString(append(dst, `,"message":`...), e.Message)
	if e.Data != nil && Valid(e.Data, deepest) == nil {
		dst = AppendRaw(append(dst, `,"data":`...), e.Data)
	}
	return append(dst, "}}"...)
}
