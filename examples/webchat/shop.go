package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

type order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

// shopOptions has a pretend shop, so that the example needs nothing installed.
func shopOptions() (host.Options, error) {
	prices := map[string]int{"tea": 4, "coffee": 6, "cocoa": 5}
	shop := server.New(server.Options{Name: "shop", Version: "1.0"})
	opts := host.Options{
		Servers: []host.Server{{Name: "shop", InProcess: shop, Shared: true}},
		Policy:  session.Policy{Approve: []string{"shop:order"}},
	}
	return opts, errors.Join(
		server.AddTool(shop, mcp.Tool{Name: "prices", Description: "List the items for sale and their prices"},
			func(context.Context, *server.Request, struct{}) (map[string]int, error) { return prices, nil }),
		server.AddTool(shop, mcp.Tool{Name: "order", Description: "Order an item"},
			func(_ context.Context, _ *server.Request, in order) (string, error) {
				if prices[in.Item] == 0 || in.Quantity < 1 || in.Quantity > 100 {
					return "", errors.New("order from 1 to 100 of an item on the price list")
				}
				return fmt.Sprintf("Order %.6s: %d %s for %d coins.", rand.Text(), in.Quantity, in.Item, in.Quantity*prices[in.Item]), nil
			}),
	)
}
