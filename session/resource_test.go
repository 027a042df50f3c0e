package session_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func TestPolicyForResourcesAndPrompts(t *testing.T) {
	ctx, a := t.Context(), library("a")
	s := openWith(t, session.Options{
		Policy:     session.Policy{DenyResources: []string{"any://*"}, AllowPrompts: []string{"b:*"}},
		UserPolicy: session.Policy{AllowResources: []string{"a:a://own", "b:*"}},
	}, session.Server{Name: "a", Endpoint: inProcess(a)}, session.Server{Name: "b", Endpoint: inProcess(library("b"))})
	var listed []string
	for _, r := range must(s.Resources(ctx)) {
		listed = append(listed, r.URI)
	}
	for _, r := range must(s.Templates(ctx)) {
		listed = append(listed, r.URITemplate)
	}
	for _, p := range must(s.Prompts(ctx)) {
		listed = append(listed, p.QualifiedName)
	}
	wantEqual(t, "listed", strings.Join(listed, " "), "a://own b://own b://page/{n} b:say.hi")

	_, read := s.ReadResource(ctx, "", "a://page/1")
	_, prompt := s.GetPrompt(ctx, session.Alias("a", "say.hi"), nil)
	_, complete := s.Complete(ctx, "a", mcp.CompleteParams{Ref: mcp.Reference{Type: "ref/prompt", Name: "say.hi"}})
	for _, err := range []error{read, prompt, complete, s.Subscribe(ctx, "a", "any://common")} {
		if _, ok := errors.AsType[*session.PolicyError](err); !ok {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	wantEqual(t, "requests", a.Got(mcp.MethodReadResource)+a.Got(mcp.MethodGetPrompt)+a.Got(mcp.MethodComplete), 0)
	wantEqual(t, "a permitted resource", must(s.ReadResource(ctx, "", "b://page/1")).Contents[0].Text, "b")
	wantText(t, s.Call(ctx, "a:log", nil), "")
}

func TestNoSpellingOfAURIGetsPastARule(t *testing.T) {
	for _, policy := range []session.Policy{
		{DenyResources: []string{"file:///my secrets/*", "urn:secret:*"}},
		{DenyResources: []string{"a:file:///my%20secrets/*", "*:urn:secret:*"}},
		{AllowResources: []string{"file:///my%20docs/*"}},
		{AllowResources: []string{"a:file:///my docs/*"}},
	} {
		s := openWith(t, session.Options{Policy: policy}, session.Server{Name: "a", Endpoint: inProcess(library("a"))})
		for uri, refused := range map[string]bool{
			"file:///my%20docs/x":                       false,
			"file:///my%20secrets/x":                    true,
			"FILE:////my secrets/./x":                   true,
			"file:///my%20docs/../my%20secrets/x":       true,
			"file:///my%20docs/%2e%2e%2fmy%20secrets/x": true,
			"file:///my%20docs/%2e%2e/my%20secrets/%":   true,
			`file:///my docs/..\my secrets/x`:           true,
			"urn:secret:1":                              true,
		} {
			if _, err := s.ReadResource(t.Context(), "a", uri); errors.Is(err, client.ErrRefused) != refused {
				t.Errorf("%s under %q%q: %v", uri, policy.AllowResources, policy.DenyResources, err)
			}
		}
	}
}
