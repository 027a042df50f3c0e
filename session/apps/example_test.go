package apps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session/apps"
)

func Example() {
	ctx := context.Background()
	servers := []host.Server{{Name: "shop", InProcess: newServer("shop")}}
	h, err := host.New(host.Options{Servers: servers, Extensions: apps.Extensions()})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	s, err := h.Connect(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}

	app, err := apps.Open(ctx, s, "shop:show")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(app.URI, app.HTML, app.CSP.ConnectDomains)

	// The app asks for a tool that its server keeps for the model.
	_, err = apps.Forward(ctx, s, "shop:show", "tools/call", json.RawMessage(`{"name":"think"}`), nil)
	fmt.Println(err != nil)
	// Output:
	// ui://page <p>shop [https://api.example]
	// true
}
