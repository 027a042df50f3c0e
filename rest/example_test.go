package rest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/rest"
)

func Example() {
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.RequestURI)
	}))
	defer billing.Close()

	h, err := host.New(host.Options{Servers: []host.Server{{
		Name: "billing",
		Auth: host.Auth{Token: "a-secret"},
		REST: &rest.API{URL: billing.URL + "/v1", AuthHeader: "X-Api-Key", Tools: []rest.Tool{{
			Name: "invoice", Method: "GET", Path: "/invoices/{id}", Mutating: new(false),
			InputSchema: []byte(`{"properties": {"id": {"type": "string"}}}`),
		}}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	ctx := context.Background()
	s, err := h.Connect(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Call(ctx, "billing:invoice", map[string]string{"id": "2026/17"}).Text())
	fmt.Println(s.Call(ctx, "billing:invoice", map[string]string{"id": ".."}).Outcome)
	// Output:
	// GET /v1/invoices/2026%2F17
	// tool_error
}
