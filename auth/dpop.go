package auth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// needsNonce is the error with which either server asks for a proof with its nonce.
	needsNonce = "use_dpop_nonce"
	// badProof is the error with which either server refuses a proof.
	badProof = "invalid_dpop_proof"
	maxNonce = 1024
)

var errProofRefused = errors.New("the server refused the DPoP proof: check this machine's clock, and that the server knows itself by this URL")

// newProofKey returns a P-256 key to bind one grant's tokens to, or nil if they
// are to be bearer tokens.
func (c *Client) newProofKey(found *discovery, ch *challenge) ([]byte, error) {
	if !c.opts.DPoP && !found.NeedsProof && !ch.NeedsProof {
		return nil, nil
	}
	if algs := found.server.ProofAlgs; len(algs) > 0 && !slices.Contains(algs, "ES256") {
		return nil, fmt.Errorf("DPoP proofs are signed with ES256, but the authorization server takes only %q", shorten(strings.Join(algs, " ")))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return key.Bytes()
}

// publicJWK returns a proof key, and its public half as RFC 7638 spells it for a thumbprint.
func publicJWK(raw []byte) (*ecdsa.PrivateKey, json.RawMessage, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
	if err != nil {
		return nil, nil, err
	}
	point, err := key.PublicKey.Bytes() // a byte for the form, then the two coordinates
	if err != nil {
		return nil, nil, err
	}
	encode := base64.RawURLEncoding.EncodeToString
	return key, fmt.Appendf(nil, `{"crv":"P-256","kty":"EC","x":%q,"y":%q}`, encode(point[1:33]), encode(point[33:])), nil
}

// hash returns the form in which DPoP names a token or a key.
func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// A prover adds a fresh DPoP proof (RFC 9449) to each request for one server, and
// keeps the latest nonce that the server gave. Repeating a request that was refused
// for want of that nonce is left to the caller.
type prover struct {
	next  http.RoundTripper
	key   []byte
	token string // the access token to present, if the server is the resource
	nonce *atomic.Pointer[string]
}

func (p prover) RoundTrip(req *http.Request) (*http.Response, error) {
	proof, err := p.prove(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, notRun{fmt.Errorf("signing a DPoP proof: %w", err)}
	}
	req = withHeader(req, "DPoP", proof)
	if p.token != "" {
		req.Header.Set("Authorization", "DPoP "+p.token)
	}
	resp, err := p.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if nonce := resp.Header.Get("DPoP-Nonce"); nonce != "" && len(nonce) <= maxNonce {
		p.nonce.Store(&nonce)
	}
	return resp, nil
}

func (p prover) prove(req *http.Request) (string, error) {
	key, jwk, err := publicJWK(p.key)
	if err != nil {
		return "", err
	}
	target := origin(req.URL) + cmp.Or(req.URL.EscapedPath(), "/")
	claims := jwt.MapClaims{"jti": rand.Text(), "htm": req.Method, "htu": target, "iat": time.Now().Unix()}
	if p.token != "" {
		claims["ath"] = hash([]byte(p.token))
	}
	if nonce := p.nonce.Load(); nonce != nil {
		claims["nonce"] = *nonce
	}
	proof := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	proof.Header["typ"], proof.Header["jwk"] = "dpop+jwt", jwk
	return proof.SignedString(key)
}
