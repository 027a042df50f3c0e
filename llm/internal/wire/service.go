// Package wire is what the providers share: HTTP, retries, streams, limits,
// redaction, repaired tools, and a history that any service takes.
//
// A provider describes its service in a [Config] and supplies a [Protocol]. For
// each attempt at a request, [Service.Generate] hands the protocol a [Call]. The
// protocol writes the body, posts it through the call's [Exchange], and reads
// the events into the call's [Answer].
package wire

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/llm"
)

// A Config describes one model at one service. The providers' options explain
// its fields, and [New] fills in their defaults.
type Config struct {
	Vendor string // the provider's package, and its key in Request.VendorFields
	Model  string
	Base   *url.URL
	APIKey string
	Tools  ToolRules

	Header     http.Header
	HTTPClient *http.Client
	Logger     *slog.Logger

	Attempts       int
	MaxRetryWait   time.Duration
	IdleTimeout    time.Duration
	MaxAnswerBytes int
}

// Quirks is a set of changes to a request that one model needs. Each provider
// has its own. A model's name tells some. The rest are learnt from the service's
// refusals, because a deployment or a proxy can give any model any name.
type Quirks uint32

// Has reports whether flag is in the set.
func (q Quirks) Has(flag Quirks) bool { return q&flag != 0 }

// A Protocol is one provider's wire format.
type Protocol struct {
	// Attempt sends the request once, and reads the answer.
	Attempt func(*Call) error
	// Mend returns the quirk to flip so that the service takes a request that it
	// has refused, or 0.
	Mend func(Refusal, Quirks) Quirks
	// Known holds the quirks to start with.
	Known Quirks
	// PerRequest holds the quirks that say nothing about the next request.
	PerRequest Quirks
}

// A Service is one model at one service. It is safe for concurrent use.
type Service struct {
	Config
	protocol Protocol
	tools    toolCache
	quirks   atomic.Uint32 // what the service has turned out to need
}

// New returns a Service. It makes no request.
func New(c Config, protocol Protocol) (*Service, error) {
	if c.Attempts < 0 || c.MaxRetryWait < 0 || c.IdleTimeout < 0 || c.MaxAnswerBytes < 0 {
		return nil, errors.New(c.Vendor + ": a limit is negative")
	}
	if c.APIKey = strings.TrimSpace(c.APIKey); strings.ContainsFunc(c.APIKey, unicode.IsControl) {
		return nil, errors.New(c.Vendor + ": the API key holds a control character")
	}
	c.Header = c.Header.Clone()
	c.HTTPClient = withinOrigin(c.HTTPClient)
	c.Logger = contain.Logger(c.Logger)
	c.Attempts = cmp.Or(c.Attempts, 4)
	c.MaxRetryWait = cmp.Or(c.MaxRetryWait, time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 5*time.Minute)
	c.MaxAnswerBytes = cmp.Or(c.MaxAnswerBytes, 64<<20)

	s := &Service{Config: c, protocol: protocol}
	s.tools.rules = c.Tools
	s.quirks.Store(uint32(protocol.Known))
	return s, nil
}

// ParseBase parses a base URL. People paste a whole endpoint as often as its
// base, so each of suffixes is cut from the path, in order. The error does not
// quote the address, which may hold a secret.
func ParseBase(text string, suffixes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("not of the form http(s)://host/path")
	}
	u.Path = strings.TrimRight(u.Path, "/")
	for _, suffix := range suffixes {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	return u, nil
}

// URL returns the address of path below the base. The base's user and query are
// added when a request is sent.
func (s *Service) URL(path string) string {
	return s.Base.Scheme + "://" + s.Base.Host + s.Base.EscapedPath() + path
}

// String names the model and its service, and never the key.
func (s *Service) String() string { return cmp.Or(s.Model, "the model") + " at " + s.Base.Host }

// Generate does the work of [llm.Provider.Generate].
func (s *Service) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	resp, err := s.retry(ctx, req, onDelta)
	if err != nil {
		explain(err, req)
		return nil, s.redactError(fmt.Errorf("%s: %w", s, err))
	}
	return resp, nil
}

// identity marks reasoning, which only the same model can read again. It is
// saved with conversations.
func (s *Service) identity(api string) string {
	service := sha256.Sum256([]byte(s.Base.Host + s.Base.Path))
	return fmt.Sprintf("%s/%s@%x", api, s.Model, service[:6])
}
