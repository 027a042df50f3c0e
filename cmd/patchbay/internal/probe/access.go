package probe

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// knockLimit lets a request that a starting endpoint has swallowed be sent again.
const knockLimit = 10 * time.Second

// wrongToken shares nothing with the right one but, roughly, its length.
func wrongToken(right string) string {
	wrong := rand.Text()
	for len(wrong) < len(right) {
		wrong += rand.Text()
	}
	return wrong[:max(len(right), 16)]
}

// knock finds out whether a token, or none, gets in. It sends only what opens a
// connection: any other request could be turned away for its lack of a session,
// and an open server would seem shut. One era's door may be open and the other's
// not, so it tries both.
func (p *prober) knock(ctx context.Context, route Route, token string) finding {
	protocols := []string{mcp.Protocol20251125}
	if route.Transport == client.StreamableHTTP {
		protocols = append(protocols, mcp.Protocol20260728)
	}
	// An era that the server does not speak fails, which a refusal in the other outweighs.
	weight := []State{"", Failed, Refused, NotServing, Open}
	var worst finding
	for _, protocol := range protocols {
		if f := p.knockOnce(ctx, route.Transport, protocol, token); slices.Index(weight, f.state) > slices.Index(weight, worst.state) {
			worst = f
		}
		if worst.state == Open {
			break
		}
	}
	return worst
}

func (p *prober) knockOnce(ctx context.Context, transport client.Transport, protocol, token string) finding {
	w := &witness{Transport: http.DefaultTransport.(*http.Transport).Clone()}
	defer w.CloseIdleConnections()
	endpoint := client.Endpoint{URL: p.URL, Transport: transport, Header: http.Header{}, HTTPClient: &http.Client{Transport: w}}
	if token != "" {
		endpoint.Header.Set("Authorization", "Bearer "+token)
	}
	c, err := client.Connect(ctx, endpoint, &client.Options{Info: p.Info, Protocol: protocol, Logger: p.Logger, Limits: client.Limits{Start: knockLimit}})
	if err == nil {
		_ = c.Close() // it has told what there was to learn
		return finding{Open, "the server let the caller in"}
	}
	_, hasStatus := errors.AsType[*client.HTTPError](err)
	replied, rpc := w.testify()
	switch f := judge(err); {
	case rpc && f.state != NotServing:
		return finding{Open, "the server answered the caller, and then: " + f.detail}
	case replied && f.state == Failed && !hasStatus:
		return finding{NotServing, "the reply is not JSON-RPC: " + f.detail}
	default:
		return f
	}
}

// judge tells a refusal, an endpoint that is not serving and other failures apart.
func judge(err error) finding {
	status := 0
	if e, ok := errors.AsType[*client.HTTPError](err); ok {
		status = e.Status
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	state := Failed
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, auth.ErrLoginRequired):
		state = Refused
	case status/100 == 5 || status/100 == 2:
		state = NotServing
	case status != 0 || untrusted || errors.Is(err, http.ErrSchemeMismatch):
	case errors.Is(err, client.ErrDisconnected) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		state = NotServing
	}
	return finding{state, err.Error()}
}
