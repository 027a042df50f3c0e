package session

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
)

// Errors of routing by something other than a server's name.
var (
	// ErrUnknownResource means that no server lists a URI or a template for it.
	ErrUnknownResource = errors.New("no server has the resource")
	// ErrUnknownPrompt means that a name is neither qualified nor a known alias.
	ErrUnknownPrompt = errors.New("unknown prompt")
	// ErrAmbiguousResource means that several servers have a URI, so one must be named.
	ErrAmbiguousResource = errors.New("several servers have the resource")
)

// ReadResource reads a resource from a server. If server is empty, it is the one
// that [Session.Locate] finds.
func (s *Session) ReadResource(ctx context.Context, server, uri string, opts ...client.CallOption) (result *mcp.ReadResourceResult, err error) {
	err = s.withResource(ctx, server, uri, func(ctx context.Context, m *member, c *upstream.Conn) (err error) {
		result, err = c.ReadResource(ctx, uri, m.Options(opts)...)
		return err
	})
	return result, err
}

// GetPrompt fills in a prompt, given by qualified name or alias.
func (s *Session) GetPrompt(ctx context.Context, name string, args map[string]string, opts ...client.CallOption) (result *mcp.GetPromptResult, err error) {
	server, prompt, err := s.findPrompt(ctx, name)
	if err != nil {
		return nil, err
	}
	err = s.withPermitted(ctx, server, (*Policy).promptRule, prompt, func(ctx context.Context, m *member, c *upstream.Conn) (err error) {
		result, err = c.GetPrompt(ctx, prompt, args, m.Options(opts)...)
		return err
	})
	return result, err
}

// Complete asks a server for completions of an argument. If server is empty, it
// follows from the reference: a prompt's qualified name or alias, or a URI.
func (s *Session) Complete(ctx context.Context, server string, params mcp.CompleteParams, opts ...client.CallOption) (result *mcp.CompleteResult, err error) {
	if server == "" && params.Ref.URI == "" {
		if server, params.Ref.Name, err = s.findPrompt(ctx, params.Ref.Name); err != nil {
			return nil, err
		}
	}
	complete := func(ctx context.Context, m *member, c *upstream.Conn) (err error) {
		result, err = c.Complete(ctx, params, m.Options(opts)...)
		return err
	}
	if params.Ref.URI == "" {
		err = s.withPermitted(ctx, server, (*Policy).promptRule, params.Ref.Name, complete)
	} else {
		err = s.withResource(ctx, server, params.Ref.URI, complete)
	}
	return result, err
}

func (s *Session) findPrompt(ctx context.Context, name string) (server, prompt string, err error) {
	if server, prompt, ok := strings.Cut(name, ":"); ok {
		return server, prompt, nil
	}
	prefix, _ := upstream.AliasPrefix(name)
	for _, m := range s.table.Load().byPrefix[prefix] {
		server := m.Name()
		named := func(p mcp.Prompt) bool { return Alias(server, p.Name) == name }
		prompts := upstream.Prompts.Last(m.Server)
		if !slices.ContainsFunc(prompts, named) {
			prompts = upstream.Prompts.Of(ctx, m.Member)
		}
		if i := slices.IndexFunc(prompts, named); i >= 0 {
			return server, prompts[i].Name, nil
		}
	}
	if err := s.usable(ctx); err != nil {
		return "", "", err
	}
	return "", "", fmt.Errorf("%w %q: write it as server:prompt", ErrUnknownPrompt, name)
}

// A request is made on the connection of a member.
type request func(context.Context, *member, *upstream.Conn) error

func (s *Session) withResource(ctx context.Context, server, uri string, do request) (err error) {
	if server == "" {
		if server, err = s.Locate(ctx, uri); err != nil {
			return err
		}
	}
	return s.withPermitted(ctx, server, (*Policy).resourceRule, uri, do)
}

// withPermitted makes a request about a resource or a prompt, if policy permits it both
// now and when the server is up.
func (s *Session) withPermitted(ctx context.Context, server string, rule ruleFor, name string, do request) error {
	m, err := s.table.Load().member(server)
	if err != nil {
		return err
	}
	permitted := func() error {
		if refusal := s.table.Load().refusal(m, rule, name); refusal != "" {
			return &PolicyError{Tool: server + ":" + name, Rule: refusal}
		}
		return nil
	}
	if err := permitted(); err != nil {
		return err
	}
	return m.With(ctx, func(ctx context.Context, c *upstream.Conn) error {
		if err := permitted(); err != nil {
			return err
		}
		return do(ctx, m, c)
	})
}

// Locate returns the server that lists uri, or else the one with a template
// that matches it. Its error matches [ErrUnknownResource] or [ErrAmbiguousResource].
func (s *Session) Locate(ctx context.Context, uri string) (server string, err error) {
	members := s.table.Load().members
	// An answer from the last lists holds only if every server has given one.
	owners := ownersOf(members, uri)
	if len(owners) != 1 || slices.ContainsFunc(members, (*member).unlisted) {
		var group sync.WaitGroup
		for _, m := range members {
			group.Go(func() { upstream.Resources.Of(ctx, m.Member) })
			group.Go(func() { upstream.Templates.Of(ctx, m.Member) })
		}
		group.Wait()
		owners = ownersOf(members, uri)
	}
	switch err := s.usable(ctx); {
	case err != nil:
		return "", err
	case len(owners) == 0:
		return "", fmt.Errorf("%w %q", ErrUnknownResource, uri)
	case len(owners) > 1:
		return "", fmt.Errorf("%w %q: name one of %q", ErrAmbiguousResource, uri, owners)
	}
	return owners[0], nil
}

func (m *member) unlisted() bool {
	return upstream.Resources.Missing(m.Server) || upstream.Templates.Missing(m.Server)
}

// ownersOf returns the servers with the strongest claim to uri.
func ownersOf(members []*member, uri string) (owners []string) {
	listed := func(u *upstream.Server) bool { return upstream.Resources.Has(u, uri) || upstream.Templates.Has(u, uri) }
	byTemplate := func(fits func(template, uri string) bool) func(*upstream.Server) bool {
		return func(u *upstream.Server) bool {
			return slices.ContainsFunc(upstream.Templates.Last(u), func(t mcp.ResourceTemplate) bool { return fits(t.URITemplate, uri) })
		}
	}
	for _, claims := range []func(*upstream.Server) bool{listed, byTemplate(fitsExactly), byTemplate(fitsLoosely)} {
		for _, m := range members {
			if claims(m.Server) {
				owners = append(owners, m.Name())
			}
		}
		if len(owners) > 0 {
			return owners
		}
	}
	return nil
}

func fitsExactly(template, uri string) bool {
	parsed, err := uritemplate.New(template)
	return err == nil && parsed.Match(uri) != nil
}

var templateExpression = regexp.MustCompile(`\{[^{}]*\}`)

// fitsLoosely lets an expression stand for any text. Servers take more than RFC 6570
// does, such as slashes in {path} or {path*}.
func fitsLoosely(template, uri string) bool {
	literals := templateExpression.Split(template, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	fits, _ := regexp.MatchString("^"+strings.Join(literals, ".*")+"$", uri) // one that will not compile fits nothing
	return fits
}
