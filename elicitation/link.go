package elicitation

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/patchbay/patchbay/internal/loopback"
)

// Link is a server's request that the person visit a web page, for something
// that must not pass through the host, such as a sign-in or a payment.
type Link struct {
	Request `json:"-"`

	Message string `json:"message"` // why the server asks
	URL     string `json:"url"`     // always http or https
	Host    string `json:"host"`    // where URL really leads; show it prominently

	// Warnings lists what is suspicious about the address, in words for the person.
	Warnings []string `json:"warnings,omitempty"`
}

// ParseLink reads a request in URL mode. It refuses any scheme but http and
// https, since opening another could start a program. [Handler.Handle] calls
// it; use it directly to show a question that was stored.
func ParseLink(req *Request) (*Link, error) {
	if req == nil || req.Params == nil {
		return nil, invalid("no parameters")
	}
	raw := req.Params.URL
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, invalid("url is not an http or https address")
	}
	if strings.ContainsFunc(raw, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return nil, invalid("url has invisible characters")
	}
	link := &Link{Request: *req, Message: req.Params.Message, URL: raw, Host: strings.ToLower(u.Host)}

	name := strings.ToLower(u.Hostname())
	if strings.Contains("."+name, ".xn--") || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		link.Warnings = append(link.Warnings, "The host has international characters, which can imitate another site.")
	}
	if u.User != nil {
		link.Warnings = append(link.Warnings, "What stands before the @ is not the site that you would visit.")
	}
	if u.Scheme == "http" && !loopback.IsHost(name) {
		link.Warnings = append(link.Warnings, "The connection is not encrypted.")
	}
	return link, nil
}
