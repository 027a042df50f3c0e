package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	wellKnownResource = "/.well-known/oauth-protected-resource"
	wellKnownOAuth    = "/.well-known/oauth-authorization-server"
	wellKnownOpenID   = "/.well-known/openid-configuration"
	maxIssuersTried   = 5
)

var errNoDocument = errors.New("no metadata found")

// resourceMetadata is the part of an RFC 9728 document that a client needs.
type resourceMetadata struct {
	Resource   string   `json:"resource"`
	Issuers    []string `json:"authorization_servers"`
	Scopes     []string `json:"scopes_supported"`
	NeedsProof bool     `json:"dpop_bound_access_tokens_required"`
}

// serverMetadata is the part of an RFC 8414 document that a client needs.
type serverMetadata struct {
	Issuer           string   `json:"issuer"`
	AuthorizeURL     string   `json:"authorization_endpoint,omitempty"`
	TokenURL         string   `json:"token_endpoint"`
	RegisterURL      string   `json:"registration_endpoint,omitempty"`
	RevokeURL        string   `json:"revocation_endpoint,omitempty"`
	Scopes           []string `json:"scopes_supported,omitempty"`
	Grants           []string `json:"grant_types_supported,omitempty"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	SigningAlgs      []string `json:"token_endpoint_auth_signing_alg_values_supported,omitempty"`
	ChallengeMethods []string `json:"code_challenge_methods_supported,omitempty"`
	ProofAlgs        []string `json:"dpop_signing_alg_values_supported,omitempty"`
	SendsIssuer      bool     `json:"authorization_response_iss_parameter_supported,omitempty"`
	TakesMetadataURL bool     `json:"client_id_metadata_document_supported,omitempty"`
}

// A discovery says where to get tokens for the server, and what to ask for.
type discovery struct {
	resourceMetadata
	server  serverMetadata
	guessed bool // neither party published anything
}

// discover finds the authorization server. Of several it prefers the one that
// issued prev, which may be nil.
func (c *Client) discover(ctx context.Context, ch *challenge, prev *grant) (*discovery, error) {
	if err := c.checkEndpoint(canonical(c.resource)); err != nil {
		return nil, err
	}
	res, err := firstDocument[resourceMetadata](ctx, c, resourceMetadataURLs(c.resource, ch.MetadataURL), nil)
	if errors.Is(err, errNoDocument) && ch.MetadataURL == "" {
		return c.discoverAtOrigin(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("protected resource metadata: %w", err)
	}
	if id, err := parseURL(res.Resource); err != nil || !covers(id, c.resource) {
		return nil, fmt.Errorf("the protected resource metadata is for %q, not for %s", shorten(res.Resource), canonical(c.resource))
	}
	issuers, err := c.chooseIssuers(res.Issuers, prev)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, issuer := range issuers {
		server, err := c.fetchServer(ctx, issuer, nil)
		if err == nil {
			return &discovery{resourceMetadata: res, server: server}, nil
		}
		errs = append(errs, err)
	}
	if c.opts.Issuer != "" && !sameIssuer(issuers[0], c.opts.Issuer) {
		return nil, fmt.Errorf("the server uses the authorization server %q, not the configured issuer %q: %w", shorten(issuers[0]), c.opts.Issuer, errors.Join(errs...))
	}
	return nil, errors.Join(errs...)
}

// chooseIssuers returns the addresses at which to look for metadata.
func (c *Client) chooseIssuers(listed []string, prev *grant) ([]string, error) {
	has := func(issuer string) bool {
		return slices.ContainsFunc(listed, func(s string) bool { return sameIssuer(s, issuer) })
	}
	switch {
	case len(listed) == 0:
		return nil, errors.New("the protected resource metadata names no authorization server")
	case c.opts.Issuer != "" && has(c.opts.Issuer):
		return []string{c.opts.Issuer}, nil
	case c.opts.Issuer == "" && prev != nil && has(prev.Server.Issuer):
		return []string{prev.Server.Issuer}, nil
	}
	return listed[:min(len(listed), maxIssuersTried)], nil
}

// discoverAtOrigin serves servers that publish no resource metadata. Revision
// 2025-03-26 makes them their own authorization server, with default paths.
func (c *Client) discoverAtOrigin(ctx context.Context) (*discovery, error) {
	d := &discovery{resourceMetadata: resourceMetadata{Resource: canonical(c.resource)}}
	issuer := c.opts.Issuer
	if issuer == "" {
		issuer = origin(c.resource)
	}
	var err error
	header := http.Header{"Mcp-Protocol-Version": {"2025-03-26"}}
	if d.server, err = c.fetchServer(ctx, issuer, header); errors.Is(err, errNoDocument) && sameIssuer(issuer, origin(c.resource)) {
		base := origin(c.resource)
		d.guessed, d.server = true, serverMetadata{
			Issuer: issuer, AuthorizeURL: base + "/authorize", TokenURL: base + "/token", RegisterURL: base + "/register",
			ChallengeMethods: []string{"S256"},
		}
		return d, nil
	}
	return d, err
}

func (c *Client) fetchServer(ctx context.Context, issuer string, header http.Header) (server serverMetadata, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("authorization server %q: %w", shorten(issuer), err)
		}
	}()
	u, err := parseURL(issuer)
	if err != nil {
		return server, err
	}
	if strings.ContainsAny(issuer, "?#") {
		// Such names would share one document, and so could pass for each other.
		return server, errors.New("an issuer has no query or fragment")
	}
	if server, err = firstDocument[serverMetadata](ctx, c, serverMetadataURLs(u), header); err != nil {
		return server, err
	}
	if !sameIssuer(server.Issuer, cmp.Or(c.opts.Issuer, issuer)) {
		if sameIssuer(server.Issuer, issuer) {
			return server, errors.New("its metadata says so too")
		}
		return server, fmt.Errorf("its metadata is for the issuer %q: if you trust that one, %s", shorten(server.Issuer), setting("issuer", "to it", "Issuer"))
	}
	// Anyone can claim the configured name. So that no secret or code goes to an
	// endpoint that a stranger chose, an issuer at another origin is asked itself.
	if named, err := parseURL(server.Issuer); err != nil || origin(named) != origin(u) {
		if own, err := c.fetchServer(ctx, c.opts.Issuer, header); !errors.Is(err, errNoDocument) {
			return own, err
		}
	}
	if server.TokenURL == "" {
		return server, errors.New("its metadata has no token endpoint")
	}
	for _, endpoint := range []string{server.TokenURL, server.AuthorizeURL, server.RegisterURL, server.RevokeURL} {
		if endpoint != "" {
			if err := c.checkEndpoint(endpoint); err != nil {
				return server, err
			}
		}
	}
	return server, nil
}

func resourceMetadataURLs(resource *url.URL, advertised string) []string {
	root, path := origin(resource)+wellKnownResource, resource.EscapedPath()
	var urls []string
	if advertised != "" {
		if u, err := resource.Parse(advertised); err == nil {
			advertised = u.String()
		}
		urls = append(urls, advertised)
	}
	if path == "/" {
		path = ""
	}
	return slices.Compact(append(urls, root+path, root+strings.TrimSuffix(path, "/"), root))
}

func serverMetadataURLs(issuer *url.URL) []string {
	root, path := origin(issuer), strings.TrimSuffix(issuer.EscapedPath(), "/")
	return slices.Compact([]string{root + wellKnownOAuth + path, root + wellKnownOpenID + path, root + path + wellKnownOpenID})
}

// A document can tell itself from the JSON that catch-all routes send.
type document interface{ recognized() bool }

func (m resourceMetadata) recognized() bool { return m.Resource != "" || len(m.Issuers) > 0 }
func (m serverMetadata) recognized() bool   { return m.Issuer != "" || m.TokenURL != "" }

// firstDocument returns the first document at urls. It returns errNoDocument
// only if each URL clearly has none: an outage must not pass for an older server.
func firstDocument[D document](ctx context.Context, c *Client, urls []string, header http.Header) (D, error) {
	var none D
	var failure error
	for _, u := range urls {
		if err := c.checkEndpoint(u); err != nil {
			return none, err
		}
		status, body, err := c.fetch(ctx, http.MethodGet, u, header.Clone(), nil)
		var doc D
		switch {
		case errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
			return none, errors.Join(err, ctx.Err())
		case err != nil:
		case status >= 500 || status == http.StatusTooManyRequests:
			err = fmt.Errorf("HTTP %d from %q", status, shorten(u))
		case status == http.StatusOK:
			malformed := json.Unmarshal(body, &doc)
			if doc.recognized() {
				if malformed != nil {
					return none, fmt.Errorf("%q: %w", shorten(u), malformed)
				}
				return doc, nil
			}
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil {
		failure = fmt.Errorf("%w at %q or the other well-known places", errNoDocument, shorten(urls[0]))
	}
	return none, failure
}

// probe provokes a challenge when no request has met one yet. It returns nil if
// the server makes none. The GET is for servers that speak only HTTP+SSE.
func (c *Client) probe(ctx context.Context) (*challenge, error) {
	ctx, cancel := within(ctx, c.opts.Timeout, "Timeout")
	defer cancel()
	for _, try := range [][2]string{{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"ping"}`}, {http.MethodGet, ""}} {
		req, err := http.NewRequestWithContext(ctx, try[0], c.resource.String(), strings.NewReader(try[1]))
		if err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		resp, err := c.oauth.Do(req)
		if err != nil {
			// Without the url.Error around it, which would show the query.
			return nil, fmt.Errorf("reaching %s: %w", canonical(c.resource), errors.Unwrap(err))
		}
		resp.Body.Close()
		if ch := challengeOf(resp); ch != nil || resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed {
			return ch, nil
		}
	}
	return nil, nil
}
