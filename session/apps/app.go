package apps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// MIMEType is the type of the resource that holds an app.
const MIMEType = "text/html;profile=mcp-app"

// ErrNoApp means that a tool names no app.
var ErrNoApp = errors.New("apps: the tool has no app")

// Extensions returns what a host announces to say that it shows apps. It is for
// the field of that name in the options of a Host, a Session or a client.
func Extensions() mcp.Fields {
	return mcp.Fields{"io.modelcontextprotocol/ui": json.RawMessage(`{"mimeTypes":["` + MIMEType + `"]}`)}
}

// URI returns the ui:// resource that shows a tool's calls, or "" if it has none.
func URI(tool mcp.Tool) string {
	var ui struct {
		ResourceURI string `json:"resourceUri"`
	}
	if tool.Meta.Get("ui", &ui); ui.ResourceURI == "" {
		tool.Meta.Get("ui/resourceUri", &ui.ResourceURI) // deprecated, but still sent
	}
	if !strings.HasPrefix(ui.ResourceURI, "ui://") {
		return ""
	}
	return ui.ResourceURI
}

// An App is a server's page for one of its tools. It encodes as JSON for a front
// end. All of it is the server's word: show HTML only in a [Sandbox].
type App struct {
	Server string   `json:"server"`
	Tool   mcp.Tool `json:"tool"`
	URI    string   `json:"uri"`
	HTML   string   `json:"html"`

	// CSP has the outside origins that the app may use.
	CSP CSP `json:"csp"`
	// Permissions are the features of the browser that the app asks for, such as
	// "camera". A [Sandbox] grants none.
	Permissions mcp.Fields `json:"permissions,omitempty"`
	// PrefersBorder says whether the app wants a border and a background around
	// it. Nil leaves that to the host.
	PrefersBorder *bool `json:"prefersBorder,omitempty"`
}

// Open reads the app of a tool, given by qualified name or alias. A tool that
// policy withholds has no app to open, and the rules for resources apply too.
func Open(ctx context.Context, s *session.Session, tool string) (*App, error) {
	t, err := owner(s, tool)
	if err != nil {
		return nil, err
	}
	app := &App{Server: t.Server, Tool: t.Tool, URI: URI(t.Tool)}
	read, err := s.ReadResource(ctx, app.Server, app.URI)
	if err != nil {
		return nil, fmt.Errorf("apps: reading %s: %w", app.URI, err)
	}
	i := slices.IndexFunc(read.Contents, isApp)
	if i < 0 {
		return nil, fmt.Errorf("apps: %s has no content of type %s", app.URI, MIMEType)
	}
	html, err := read.Contents[i].Bytes()
	if err != nil {
		return nil, fmt.Errorf("apps: reading %s: %w", app.URI, err)
	}
	var ui struct {
		CSP           CSP        `json:"csp"`
		Permissions   mcp.Fields `json:"permissions"`
		PrefersBorder *bool      `json:"prefersBorder"`
	}
	if !read.Contents[i].Meta.Get("ui", &ui) {
		listedMeta(ctx, s, app).Get("ui", &ui)
	}
	app.HTML, app.CSP, app.Permissions, app.PrefersBorder = string(html), ui.CSP.valid(), ui.Permissions, ui.PrefersBorder
	return app, nil
}

// owner returns the tool whose app is meant.
func owner(s *session.Session, name string) (session.Tool, error) {
	t, err := s.Tool(name)
	if err == nil && URI(t.Tool) == "" {
		err = fmt.Errorf("%w: %q", ErrNoApp, t.QualifiedName)
	}
	return t, err
}

func isApp(c mcp.ResourceContents) bool {
	kind, params, err := mime.ParseMediaType(c.MIMEType)
	return err == nil && kind == "text/html" && params["profile"] == "mcp-app"
}

// listedMeta returns the metadata of the app's entry in its server's listing,
// where some servers put their settings. It asks that server alone, so that no
// other can hold the app up. Without an entry the strict defaults apply.
func listedMeta(ctx context.Context, s *session.Session, app *App) mcp.Meta {
	c, err := s.Client(ctx, app.Server)
	if err != nil {
		return nil
	}
	for r, err := range c.Resources(ctx) {
		if err == nil && r.URI == app.URI {
			return r.Meta
		}
	}
	return nil
}
