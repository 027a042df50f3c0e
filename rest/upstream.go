package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/patchbay/patchbay/internal/coding"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

const (
	// excerptBytes is how much is shown of the body of a failure.
	excerptBytes = 8 << 10
	mayHaveActed = "the API may have acted on the request"
)

// An upstream makes requests of one API, as one user.
type upstream struct {
	client http.Client
	header http.Header
	limit  int64
	hide   *strings.Replacer
	hideIn func(http.Header) *strings.Replacer // makes hide for a request's header
}

// asSent returns u, or if a RoundTripper gave the request credentials of its own, a
// copy that hides those.
func (u *upstream) asSent(req, sent *http.Request) *upstream {
	if sent == nil || maps.EqualFunc(req.Header, sent.Header, slices.Equal) {
		return u
	}
	signed := *u
	header := sent.Header.Clone()
	for name, values := range u.header {
		header[name] = append(header[name], values...)
	}
	signed.hide = u.hideIn(header)
	return &signed
}

func (u *upstream) handler(op *operation) server.ToolHandler {
	return func(ctx context.Context, _ *server.Request, args json.RawMessage) (*mcp.CallToolResult, error) {
		var dialing, connected atomic.Bool
		req, err := op.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { dialing.Store(true) },
			GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		}), args)
		if err != nil {
			return nil, fmt.Errorf("invalid arguments: %w", err)
		}
		req.Header, req.Host = u.header.Clone(), cmp.Or(u.header.Get("Host"), req.Host)
		if req.ContentLength > 0 && req.Header.Get("Content-Type") == "" {
			req.Header.Set("Content-Type", "application/json")
		}
		if op.mutates {
			sendOnce(req)
		}
		resp, err := u.client.Do(req)
		switch {
		case err == nil:
			defer resp.Body.Close()
			coding.Decode(resp)
			return u.asSent(req, resp.Request).result(op, resp)
		case dialing.Load() && !connected.Load(): // a transport that tells neither proves nothing
			return nil, u.unanswered(false, "the API could not be reached, so the request was not sent: %v", withoutURL(err))
		default:
			return nil, u.unanswered(true, "no reply came, but %s: %v", mayHaveActed, withoutURL(err))
		}
	}
}

// sendOnce keeps net/http from sending a request again when its reply is lost, as
// it does with one that looks idempotent, unless its body cannot be rewound. An
// empty body does not show on the wire.
func sendOnce(req *http.Request) {
	if slices.Contains(safeMethods, req.Method) || req.Header["Idempotency-Key"] != nil || req.Header["X-Idempotency-Key"] != nil {
		req.Body, req.GetBody = io.NopCloser(req.Body), nil
	}
}

// unanswered returns the error for a request without a usable reply. It is a
// protocol error, since a tool error would tell the model that the call failed.
func (u *upstream) unanswered(mayHaveRun bool, format string, args ...any) error {
	return &mcp.Error{
		Code: mcp.CodeInternalError, Message: u.hide.Replace(fmt.Sprintf(format, args...)),
		Data: fmt.Appendf(nil, `{"mayHaveRun":%t}`, mayHaveRun),
	}
}

func (u *upstream) result(op *operation, resp *http.Response) (*mcp.CallToolResult, error) {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	switch code := resp.StatusCode; {
	case code == http.StatusBadGateway, code == http.StatusGatewayTimeout:
		return nil, u.unanswered(true, "a gateway got no reply (%s), but %s", status, mayHaveActed)
	case code/100 != 2:
		return nil, u.failure(op, status, resp)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, u.limit))
	if err == nil {
		if _, err = io.CopyN(io.Discard, resp.Body, 1); err == nil {
			err = &mcp.LimitError{Limit: "REST response size in bytes", Max: u.limit}
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err != nil {
		return nil, u.unanswered(true, "the request succeeded (%s), but its reply could not be read: %v", status, err)
	}
	content := mcp.Text(status)
	if len(body) > 0 {
		content = u.content(op, resp.Header.Get("Content-Type"), body)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{content}}, nil
}

func (u *upstream) content(op *operation, contentType string, body []byte) mcp.Content {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch kind, subtype, _ := strings.Cut(mediaType, "/"); {
	case kind == "image" && subtype != "svg+xml":
		return mcp.Image(body, mediaType)
	case kind == "audio":
		return mcp.Audio(body, mediaType)
	case kind == "text" || strings.HasSuffix(subtype, "json") || utf8.Valid(body):
		return mcp.Text(u.hide.Replace(strings.ToValidUTF8(string(body), "\uFFFD")))
	}
	return mcp.Content{Type: mcp.ContentResource, Resource: &mcp.ResourceContents{
		URI: "rest:" + op.tool.Name, MIMEType: mediaType, Blob: base64.StdEncoding.EncodeToString(body),
	}}
}

// failure describes a reply other than 2xx, for the model.
func (u *upstream) failure(op *operation, status string, resp *http.Response) error {
	redirect := resp.StatusCode/100 == 3
	if to, err := resp.Location(); redirect && err == nil {
		// A query there is often a signature that grants access.
		status += fmt.Sprintf("; redirects are not followed, and this one leads to %.300s", &url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path})
	}
	if after := resp.Header.Get("Retry-After"); after != "" {
		status += fmt.Sprintf("; Retry-After: %.40s", after)
	}
	if op.mutates && resp.StatusCode/100 != 4 {
		status += "; " + mayHaveActed
	}
	if redirect { // its body only repeats the target
		return errors.New(u.hide.Replace(status))
	}
	// More is read than shown, so that the cut comes after the redaction.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 2*excerptBytes)) // what came is all there is to show
	excerpt := u.hide.Replace(strings.TrimSpace(string(body)))
	if most := min(u.limit, excerptBytes); int64(len(excerpt)) > most {
		excerpt = excerpt[:most] + " [cut]"
	}
	return errors.New(strings.TrimSpace(u.hide.Replace(status) + "\n" + strings.ToValidUTF8(excerpt, "\uFFFD")))
}

// withoutURL drops the part of an error that quotes the URL and its query.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
