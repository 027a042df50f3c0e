// Package seal protects state that a server hands to a client and gets back: the
// client can neither read it, change it, nor use it for anything else.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A token is this prefix and then, in unpadded URL Base64, a random salt and the
// AES-256-GCM ciphertext of the expiry in Unix milliseconds and the payload. Each
// token has its own key, derived from the salt, so a secret never wears out.
const (
	prefix     = "v1."
	saltSize   = 24
	expirySize = 8
)

// MinSecret is the least size of a secret, in bytes.
const MinSecret = 32

// The reasons why a token does not open.
var (
	ErrFormat  = errors.New("it is in a format that this server does not know")
	ErrForeign = errors.New("it was altered, or made for another request, user or key")
	ErrExpired = errors.New("it has expired")
)

var encoding = base64.RawURLEncoding.Strict()

// Sealer seals and opens tokens. It is safe for concurrent use.
type Sealer struct{ secret []byte }

// New returns a Sealer for secret, or for a random one if secret is nil.
func New(secret []byte) (*Sealer, error) {
	if secret == nil {
		secret = []byte(rand.Text() + rand.Text())
	}
	if len(secret) < MinSecret {
		return nil, fmt.Errorf("the key has %d bytes and needs at least %d", len(secret), MinSecret)
	}
	return &Sealer{secret: append([]byte(nil), secret...)}, nil
}

// Seal returns a token that holds payload until expiry, and that opens only with
// the same bindings.
func (s *Sealer) Seal(payload []byte, expiry time.Time, bindings ...string) (string, error) {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	aead, err := s.cipher(salt)
	if err != nil {
		return "", err
	}
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(expiry.UnixMilli())), payload...)
	return prefix + encoding.EncodeToString(aead.Seal(salt, make([]byte, aead.NonceSize()), plain, join(bindings))), nil
}

// Open returns the payload of a token.
func (s *Sealer) Open(token string, now time.Time, bindings ...string) ([]byte, error) {
	text, ok := strings.CutPrefix(token, prefix)
	if !ok {
		return nil, ErrFormat
	}
	data, err := encoding.DecodeString(text)
	// The decoder skips line breaks, which would give one token many spellings.
	if err != nil || len(data) < saltSize || encoding.EncodedLen(len(data)) != len(text) {
		return nil, ErrForeign
	}
	aead, err := s.cipher(data[:saltSize])
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, make([]byte, aead.NonceSize()), data[saltSize:], join(bindings))
	if err != nil || len(plain) < expirySize {
		return nil, ErrForeign
	}
	if now.UnixMilli() > int64(binary.BigEndian.Uint64(plain)) {
		return nil, ErrExpired
	}
	return plain[expirySize:], nil
}

func (s *Sealer) cipher(salt []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, s.secret, salt, "patchbay request state "+prefix, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// join puts each binding's length before it, so that no two lists look alike.
func join(bindings []string) []byte {
	var out []byte
	for _, b := range bindings {
		out = append(binary.AppendUvarint(out, uint64(len(b))), b...)
	}
	return out
}
