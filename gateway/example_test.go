package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// A program that knows its users already gives each group a policy.
func Example() {
	ctx := context.Background()
	shop := server.New(server.Options{})
	defer shop.Close()
	err := server.AddTool(shop, mcp.Tool{Name: "refund"}, func(context.Context, *server.Request, struct{}) (string, error) {
		return "Refunded.", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.New(host.Options{
		Servers: []host.Server{{Name: "shop", InProcess: shop}},
		UserPolicies: []host.UserPolicy{
			{Groups: []string{"finance"}},
			{Policy: session.Policy{Deny: []string{"shop:refund"}}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	users := map[string]gateway.User{"key-1": {ID: "manager", Groups: []string{"finance"}}, "key-2": {ID: "trainee"}}
	g, err := gateway.New(h, gateway.Options{
		Identify: func(r *http.Request) (gateway.User, error) {
			if user, ok := users[r.Header.Get("Api-Key")]; ok {
				return user, nil
			}
			return gateway.User{}, errors.New("unknown key")
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	web := httptest.NewServer(g)
	defer web.Close()
	defer g.Close()

	for _, key := range []string{"key-1", "key-2"} {
		c, err := client.Connect(ctx, client.Endpoint{URL: web.URL + "/mcp", Header: http.Header{"Api-Key": {key}}}, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(users[key].ID+":", c.Call(ctx, "shop__refund", nil, client.WithoutChecks()).Text())
		c.Close()
	}
	// Output:
	// manager: Refunded.
	// trainee: tool "shop:refund" is refused by policy: it is on the deny list
}

func ExampleOIDC() {
	config, err := host.LoadConfig("mcp.json", nil)
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.New(config)
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	g, err := gateway.New(h, gateway.Options{
		URL:  "https://mcp.example.com/mcp",
		OIDC: &gateway.OIDC{Issuer: "https://id.example.com", Audience: "https://mcp.example.com/mcp"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	log.Print(http.ListenAndServeTLS(":443", "cert.pem", "key.pem", g))
}
