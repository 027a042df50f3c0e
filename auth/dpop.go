package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// needsNonce is the error with which either server asks for a proof with its nonce.
	needsNonce = "use_dpop_nonce"
	maxNonce   = 1024
)

// newProofKey returns a P-256 key to bind one grant's tokens to, or nil if they
// are to be bearer tokens.
func (c *Client) newProofKey(found *discovery, ch *challenge) ([]byte, error) {
	if !c.opts.DPoP && !found.NeedsProof && !ch.NeedsProof {
		return nil, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return key.Bytes()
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
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), p.key)
	if err != nil {
		return "", err
	}
	point, err := key.PublicKey.Bytes() // a byte for the form, then the two coordinates
	if err != nil {
		return "", err
	}
	encode := base64.RawURLEncoding.EncodeToString
	claims := jwt.MapClaims{"jti": rand.Text(), "htm": req.Method, "htu": origin(req.URL) + req.URL.EscapedPath(), "iat": time.Now().Unix()}
	if p.token != "" {
		sum := sha256.Sum256([]byte(p.token))
		claims["ath"] = encode(sum[:])
	}
	if nonce := p.nonce.Load(); nonce != nil {
		claims["nonce"] = *nonce
	}
	proof := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	proof.Header["typ"] = "dpop+jwt"
	proof.Header["jwk"] = map[string]string{"kty": "EC", "crv": "P-256", "x": encode(point[1:33]), "y": encode(point[33:])}
	return proof.SignedString(key)
}
