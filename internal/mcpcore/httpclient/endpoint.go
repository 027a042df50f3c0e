// Package httpclient carries a client's messages over HTTP: Streamable HTTP of
// both eras, and the HTTP+SSE transport of 2024-11-05.
package httpclient

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
)

const defaultMaxMessage = 64 << 20

// Config says where a server is and how to reach it.
type Config struct {
	URL string
	// Header is sent with every request. The protocol's own headers win.
	Header http.Header
	// Client makes the requests. If it is nil the connection has a pool of its
	// own. Its CheckRedirect is not used, and its Timeout does not cut streams
	// that are meant to stay open.
	Client     *http.Client
	MaxMessage int
	Logger     *slog.Logger
}

// NewTransport returns a connection pool that suits many small parallel calls
// and honours the proxy variables.
//
// It speaks HTTP/1.1 only, because net/http's HTTP/2 client silently repeats a
// POST whose stream was reset with PROTOCOL_ERROR, whether or not it ran.
func NewTransport() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		Protocols:           &protocols,
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: 128,
		// Node and uvicorn close an idle connection after five seconds. A POST
		// that crosses with that close can be neither answered nor repeated.
		IdleConnTimeout: 4 * time.Second,
		// Compressing middleware tends to hold events back.
		DisableCompression:     true,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// endpoint makes the HTTP requests of one connection.
type endpoint struct {
	url     *url.URL
	host    string
	header  http.Header
	max     int
	log     *slog.Logger
	secrets secrets

	pool     *http.Transport // set if it is ours to close
	ownJar   bool            // the client has one, which takes the place of cookies
	cookies  cookies
	brief    roundTrip
	standing roundTrip // without the client's Timeout
}

type roundTrip func(*http.Request) (*http.Response, error)

func newEndpoint(cfg Config) (*endpoint, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The parser's error would quote the URL, secrets and all.
		return nil, errors.New("the URL is not a well-formed http or https URL with a host")
	}
	e := &endpoint{
		url:    u,
		header: http.Header{"User-Agent": {"patchbay"}},
		max:    cmp.Or(cfg.MaxMessage, defaultMaxMessage),
		log:    cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		e.header.Set("Authorization", "Basic "+basic)
	}
	if err := e.addHeaders(cfg.Header); err != nil {
		return nil, err
	}
	e.secrets = e.secrets.withURL(u).withHeader(e.header)
	u.User = nil

	client := cfg.Client
	if client == nil {
		e.pool = NewTransport()
		client = &http.Client{Transport: e.pool}
	}
	e.ownJar = client.Jar != nil
	e.brief, e.standing = oneHop(*client, client.Timeout), oneHop(*client, 0)
	return e, nil
}

func (e *endpoint) addHeaders(h http.Header) error {
	for name, values := range h {
		if !header.IsToken(name) {
			name, _, _ = strings.Cut(name, ":") // someone may have put the whole line there
			return fmt.Errorf("the name of header %q is not valid", name)
		}
		if slices.ContainsFunc(values, func(v string) bool { return !validValue(v) }) {
			return fmt.Errorf("the value of header %q has a control character", name)
		}
		switch name = http.CanonicalHeaderKey(name); name {
		case "Host":
			e.host = strings.Join(values, "")
		case "Idempotency-Key", "X-Idempotency-Key":
			// Under its canonical name it would make net/http repeat lost POSTs.
			e.header[strings.ToLower(name)] = slices.Clip(slices.Clone(values))
		default:
			e.header[name] = slices.Clip(slices.Clone(values))
		}
	}
	return nil
}

func validValue(v string) bool {
	return !strings.ContainsFunc(v, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// oneHop returns a function that makes one request and follows no redirect.
func oneHop(client http.Client, timeout time.Duration) roundTrip {
	if client.Transport != nil && client.Jar == nil && timeout == 0 {
		return client.Transport.RoundTrip // Client.Do would only add copies
	}
	client.Timeout = timeout
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client.Do
}

// newHeader returns the configured headers, with room for the protocol's.
func (e *endpoint) newHeader() http.Header {
	h := make(http.Header, len(e.header)+6)
	for name, values := range e.header {
		h[name] = values
	}
	return h
}

// get opens an event stream. Any other response is an error.
func (e *endpoint) get(ctx context.Context, h http.Header) (*http.Response, error) {
	h.Set("Accept", eventStream)
	h.Set("Cache-Control", "no-cache")
	resp, err := e.do(ctx, e.standing, http.MethodGet, e.url, h, nil)
	if err != nil {
		return nil, e.unreachable(err)
	}
	if resp.StatusCode != http.StatusOK || !hasType(resp, eventStream) {
		return nil, e.refusal(resp, e.secrets.with(h.Get(header.SessionID)))
	}
	return resp, nil
}

func (e *endpoint) close() {
	if e.pool != nil {
		e.pool.CloseIdleConnections()
	}
}
