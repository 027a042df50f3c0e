package apps

import (
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
)

//go:embed sandbox.js
var sandboxScript string

const sandboxPage = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>App</title>
<style>html, body, iframe { display: block; width: 100%; height: 100%; margin: 0; border: 0 }</style>
<body><script type="module">`

// Sandbox returns the handler of the specification's sandbox proxy: a page that
// loads one app and passes messages between it and the host's page. Serve it on
// an origin that serves nothing else.
//
// The host's page frames it with sandbox="allow-scripts allow-same-origin
// allow-forms", and with [App.CSP] as JSON in the query parameter csp. That policy
// comes back as a header, which the app inherits and cannot change.
//
// The app itself gets an opaque origin, so it cannot reach the proxy, another app,
// cookies or local storage.
func Sandbox() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var csp CSP
		if declared := r.URL.Query().Get("csp"); declared != "" && json.Unmarshal([]byte(declared), &csp) != nil {
			http.Error(w, "the parameter csp is not a JSON object of lists", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", csp.Header())
		w.Header().Set("Referrer-Policy", "no-referrer")
		_, _ = io.WriteString(w, sandboxPage+sandboxScript+"</script>")
	})
}
