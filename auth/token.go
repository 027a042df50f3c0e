package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// renewAhead is how long before it expires a token is renewed, unless that is
// more than a quarter of its life.
const renewAhead = 30 * time.Second

// requestToken asks the token endpoint with form, and returns g with the tokens
// that it got.
func (c *Client) requestToken(ctx context.Context, g grant, form url.Values) (grant, error) {
	token, err := c.postForm(ctx, g, form)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == needsNonce && g.ProofKey != nil {
		token, err = c.postForm(ctx, g, form)
	}
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == badProof && g.ProofKey == nil {
		return g, fmt.Errorf("%w; if it demands DPoP, %s", err, setting("dpop", "to true", "DPoP"))
	}
	if err != nil {
		return g, err
	}
	if g.TokenType = token.TokenType; token.Type() == "Bearer" {
		g.TokenType = ""
	}
	switch {
	case g.bound() && g.ProofKey == nil:
		return g, errors.New("the authorization server issued a DPoP token, which was not asked for")
	case !g.bound() && g.ProofKey != nil && c.opts.DPoP:
		return g, errors.New("the authorization server did not bind the token with DPoP")
	case !headerSafe(token.AccessToken):
		return g, errors.New("the authorization server issued a token that no header can carry")
	}
	g.AccessToken, g.RefreshToken, g.RenewAt = token.AccessToken, token.RefreshToken, time.Time{}
	if life := time.Until(token.Expiry); life > 0 {
		g.RenewAt = token.Expiry.Add(-min(renewAhead, life/4))
	}
	return g, nil
}

// postForm makes one request to g's token endpoint.
func (c *Client) postForm(ctx context.Context, g grant, form url.Values) (*oauth2.Token, error) {
	ctx, cancel := within(ctx, c.opts.Timeout, "Timeout")
	defer cancel()
	if resource := c.indicator(&g); resource != "" {
		form.Set("resource", resource)
	}
	basic, err := c.authenticate(&g, form)
	if err != nil {
		return nil, err
	}
	// This Config serves every grant type: it alone lets a refresh carry a
	// resource and an assertion. The style is always set, since guessing it
	// would send a single-use code or refresh token twice.
	config := clientcredentials.Config{TokenURL: g.Server.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if basic != "" {
		config.ClientID, config.ClientSecret, config.AuthStyle = g.Client.ID, basic, oauth2.AuthStyleInHeader
	}
	client := *c.oauth
	client.Transport = boundedReplies{cmp.Or(client.Transport, http.DefaultTransport)}
	if g.ProofKey != nil {
		client.Transport = prover{next: client.Transport, key: g.ProofKey, nonce: &c.issuerNonce}
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, &client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Not wrapped: it holds the whole reply.
		err = c.explain(newError(refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription, basic, form.Get("client_secret"),
			form.Get("client_assertion"), form.Get("assertion"), form.Get("subject_token"),
			form.Get("refresh_token"), form.Get("code"), form.Get("code_verifier")))
		if refusal.ErrorCode == "invalid_client" || refusal.Response.StatusCode == http.StatusUnauthorized {
			c.forgetRegistration(ctx, &g)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("token request: %w", err)
	}
	return token, nil
}

// indicator returns the resource parameter for g, or "" if there is to be none.
func (c *Client) indicator(g *grant) string {
	if c.opts.OmitResource {
		return ""
	}
	return cmp.Or(c.opts.ResourceIndicator, g.Resource)
}

// authenticate adds the client's proof to form, or returns the secret if that
// belongs in a Basic header.
func (c *Client) authenticate(g *grant, form url.Values) (basic string, err error) {
	method, secret := c.credentials(g)
	switch method {
	case methodBasic:
		return secret, nil
	case methodPost:
		form.Set("client_secret", secret)
	case methodJWT:
		assertion, err := c.assertion(g)
		if err != nil {
			return "", fmt.Errorf("signing the client assertion: %w", err)
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	case methodNone:
	default:
		return "", fmt.Errorf("the client authentication method %q is not supported", shorten(method))
	}
	if g.Client.ID != "" { // a workload needs none
		form.Set("client_id", g.Client.ID)
	}
	return "", nil
}

// revoke follows RFC 7009, by which revoking the refresh token ends the grant.
func (c *Client) revoke(ctx context.Context, g *grant) error {
	if g.Server.RevokeURL == "" {
		return nil
	}
	form := url.Values{"token": {g.AccessToken}, "token_type_hint": {"access_token"}}
	if g.RefreshToken != "" {
		form = url.Values{"token": {g.RefreshToken}, "token_type_hint": {"refresh_token"}}
	}
	basic, err := c.authenticate(g, form)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if basic != "" {
		pair := url.QueryEscape(g.Client.ID) + ":" + url.QueryEscape(basic)
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	status, _, err := c.fetch(ctx, http.MethodPost, g.Server.RevokeURL, header, strings.NewReader(form.Encode()))
	if err == nil && status/100 != 2 {
		return &Error{Status: status}
	}
	return err
}
