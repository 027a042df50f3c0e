package servercore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// stateless is the era in which each request says all that the server needs.
type stateless struct{}

func (stateless) admit(c *Call) error {
	if !codec.IsString(c.version) {
		return c.lacks(mcp.MetaProtocolVersion)
	}
	if c.rev = c.srv.Revision(string(c.StatedVersion())); c.rev == nil || !c.rev.Stateless {
		c.rev = nil
		return c.srv.Unsupported(string(c.StatedVersion()))
	}
	if !codec.IsObject(c.caps) {
		return c.lacks(mcp.MetaClientCapabilities)
	}
	if !codec.IsNull(c.level) && c.LogLevel().Severity() < 0 {
		return invalidParams("%.40s is not a log level", c.level)
	}
	return nil
}

func (c *Call) lacks(key string) error {
	return invalidParams("the request's _meta lacks %q, and no handshake came before it", key)
}

// Unsupported returns the error for a version that is not served.
func (s *Server) Unsupported(requested string) *mcp.Error {
	failure := mcp.Errorf(mcp.CodeUnsupportedProtocol, "protocol version %.40q is not served in this way; this server has %s",
		requested, strings.Join(s.versions, ", "))
	failure.Data, _ = codec.Marshal(struct { // strings always encode
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{s.versions, requested})
	return failure
}

func (stateless) handler(c *Call) func(*Call) error {
	switch c.method {
	case mcp.MethodDiscover:
		return discover
	case mcp.MethodListen:
		return listen
	case mcp.MethodGetTask:
		return when(c.hasTasks(), extensionTask(getDetailedTask))
	case mcp.MethodUpdateTask:
		return when(c.hasTasks(), extensionTask(updateTask))
	case mcp.MethodCancelTask:
		return when(c.hasTasks(), extensionTask(func(_ *Call, t *task) error { t.withdraw(); return nil }))
	}
	return commonHandler(c)
}

func discover(c *Call) error {
	c.era.cacheHints(c, nil, "")
	return c.put(mcp.DiscoverResult{
		SupportedVersions: c.srv.versions,
		Capabilities:      adapt.Capabilities(c.rev, *c.srv.declared.Load()),
		Instructions:      c.srv.currentInstructions(),
	})
}

func (stateless) cacheHints(c *Call, ttlMs *int64, scope mcp.CacheScope) {
	ttl := c.srv.cfg.CacheTTL.Milliseconds()
	if ttlMs != nil {
		ttl = *ttlMs
	}
	if scope != mcp.CachePublic && scope != mcp.CachePrivate {
		scope = c.srv.cfg.CacheScope
	}
	c.out = strconv.AppendInt(append(codec.AppendComma(c.out), `"ttlMs":`...), max(ttl, 0), 10)
	c.out = codec.AppendString(append(c.out, `,"cacheScope":`...), string(scope))
}

func (stateless) closeResult(c *Call) error {
	c.out = append(codec.AppendComma(c.out), `"resultType":"`...)
	c.out = append(append(c.out, cmp.Or(c.resultType, mcp.ResultComplete)...), '"')
	return c.closeObject(c.srv.identity)
}

func (stateless) logLevel(c *Call) mcp.LogLevel { return mcp.LogLevel(codec.Unquote(c.level)) }

func (stateless) twoWay() bool { return false }

func (stateless) request(context.Context, *Call, string, []byte) (json.RawMessage, error) {
	return nil, errOneWay
}

func (stateless) missing(lack *adapt.Unsupported) error {
	data := slices.Concat([]byte(`{"requiredCapabilities":`), lack.Needs, []byte("}"))
	return &missingCapability{lack, &mcp.Error{Code: mcp.CodeMissingCapability, Message: lack.Error(), Data: data}}
}

// missingCapability is both the reason, for the handler, and the protocol's error.
type missingCapability struct {
	lack    *adapt.Unsupported
	failure *mcp.Error
}

func (e *missingCapability) Error() string   { return e.lack.Error() }
func (e *missingCapability) Unwrap() []error { return []error{e.lack, e.failure} }

// carried is what travels sealed from one round to the next.
type carried struct {
	Round   int                        `json:"round"`
	Asked   []string                   `json:"asked,omitempty"`
	Answers map[string]json.RawMessage `json:"answers,omitempty"`
	State   []byte                     `json:"state,omitempty"`
}

// bindings returns what sealed state is valid for. The arguments are put in one
// form first, since a client may well have stored and encoded them anew.
func (c *Call) bindings() []string {
	args := jsontext.Value(slices.Clone(c.Arguments()))
	// On failure args stays as it is, which binds it all the same.
	_ = args.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawFloats(true))
	digest := sha256.Sum256(args)
	return []string{c.method, c.name, c.principal.ID, string(digest[:])}
}

func (stateless) resume(c *Call) error {
	if c.answers == nil && c.sealed == nil {
		return nil
	}
	given, err := readAnswers(c.answers)
	if err != nil {
		return err
	}
	var earlier carried
	if codec.IsNull(c.sealed) {
		// The first round leaves nothing to carry but the fact that it happened.
		earlier = carried{Round: min(len(given), 1), Asked: slices.Collect(maps.Keys(given))}
	} else {
		payload, err := c.srv.sealer.Open(codec.Unquote(c.sealed), time.Now(), c.bindings()...)
		if err == nil {
			err = codec.Unmarshal(payload, &earlier)
		}
		if err != nil {
			return invalidParams("the requestState cannot be used: %v", err)
		}
	}
	in := &c.inputs
	in.round, in.state, in.answers = earlier.Round, earlier.State, map[string]answer{}
	for key, result := range earlier.Answers {
		in.answers[key] = answer{result: result}
	}
	for _, key := range earlier.Asked {
		if result, ok := given[key]; ok {
			in.answers[key] = answer{result: result}
		}
	}
	return nil
}

func readAnswers(raw []byte) (map[string]json.RawMessage, error) {
	if !codec.IsNull(raw) && !codec.IsObject(raw) {
		return nil, invalidParams("inputResponses must be an object")
	}
	answers := map[string]json.RawMessage{}
	for key, result := range codec.Members(raw) {
		if !codec.IsObject(result) {
			return nil, invalidParams("the input response %.100q must be an object", key)
		}
		answers[string(key)] = result
	}
	return answers, nil
}

func (stateless) collect(c *Call) error {
	wanted := c.inputs.takeWanted()
	result := mcp.InputRequiredResult{InputRequests: wanted}
	next := carried{Round: c.inputs.round, Asked: slices.Sorted(maps.Keys(wanted)), Answers: c.Answers(), State: c.State()}
	// With nothing to carry no state is sent, so any process can serve the next round.
	if len(wanted) == 0 || len(next.Answers) > 0 || len(next.State) > 0 {
		payload, err := codec.Marshal(next)
		if err != nil {
			return err
		}
		token, err := c.srv.sealer.Seal(payload, time.Now().Add(c.srv.cfg.Limits.Input), c.bindings()...)
		if err != nil {
			return fmt.Errorf("sealing the request state: %w", err)
		}
		result.RequestState = &token
	}
	c.resultType = mcp.ResultInputRequired
	return cmp.Or(c.put(result), errInterim)
}
