package rest

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

// FuzzPath checks that no value changes where a template leads.
func FuzzPath(f *testing.F) {
	for _, value := range []string{"7", "..", "a/b", "%2e%2e", "?x=1#y", "@other.test", "{id}"} {
		f.Add("/users/{id}/orders", value)
		f.Add("//{id}.{id}%2F?k=v", value)
	}
	base := &url.URL{Scheme: "https", Host: "api.test", Path: "/v1"}
	f.Fuzz(func(t *testing.T, template, value string) {
		op, err := newOperation(base, Tool{Method: "POST", Path: template, InputSchema: []byte(`{"properties":{"id":{}}}`)})
		if err != nil {
			return
		}
		args, _ := json.Marshal(map[string]string{"id": value})
		req, err := op.request(t.Context(), args)
		if err != nil {
			return
		}
		path := req.URL.EscapedPath()
		if req.URL.Host != base.Host || !strings.HasPrefix(path, "/v1/") || hasDotSegment(path) || req.URL.Fragment != "" ||
			strings.Count(path, "/") != 1+strings.Count(op.path, "/") || req.URL.Query().Encode() != op.fixed.Encode() {
			t.Errorf("%q with %q leads to %s", template, value, req.URL)
		}
	})
}
