package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const assertionLifetime = 5 * time.Minute

// ParsePrivateKey reads an RSA, ECDSA or Ed25519 key for [Options.PrivateKey]
// from an unencrypted PEM block in PKCS #8, PKCS #1 or SEC 1 form.
func ParsePrivateKey(pem []byte) (crypto.Signer, error) {
	if key, err := jwt.ParseECPrivateKeyFromPEM(pem); err == nil {
		return key, nil
	}
	if key, err := jwt.ParseRSAPrivateKeyFromPEM(pem); err == nil {
		return key, nil
	}
	if key, err := jwt.ParseEdPrivateKeyFromPEM(pem); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, errors.New("auth: not an unencrypted RSA, ECDSA or Ed25519 private key in PEM form")
}

// signingMethod picks an algorithm that fits key, if possible a supported one.
func signingMethod(key crypto.Signer, supported []string) (jwt.SigningMethod, error) {
	var alg string
	switch key := key.(type) {
	case *rsa.PrivateKey:
		alg = firstSupported(supported, "RS256", "PS256", "RS384", "PS384", "RS512", "PS512")
	case *ecdsa.PrivateKey:
		alg = map[int]string{256: "ES256", 384: "ES384", 521: "ES512"}[key.Params().BitSize]
	case ed25519.PrivateKey:
		alg = "EdDSA"
	}
	if alg == "" {
		return nil, fmt.Errorf("cannot sign a JWT with this %T", key)
	}
	return jwt.GetSigningMethod(alg), nil
}

// assertion signs an RFC 7523 client assertion. Its audience is the issuer and
// not the token endpoint, since a hostile server could advertise another's
// endpoint as its own and pass the assertion on.
func (c *Client) assertion(g *grant) (string, error) {
	method, err := signingMethod(c.opts.PrivateKey, g.Server.SigningAlgs)
	if err != nil {
		return "", err
	}
	now := time.Now()
	token := jwt.NewWithClaims(method, jwt.MapClaims{
		"iss": g.Client.ID, "sub": g.Client.ID, "aud": g.Server.Issuer,
		"jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionLifetime).Unix(),
	})
	if c.opts.KeyID != "" {
		token.Header["kid"] = c.opts.KeyID
	}
	return token.SignedString(c.opts.PrivateKey)
}
