package host_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

type operands struct {
	A int `json:"a"`
	B int `json:"b"`
}

func calculator() *server.Server {
	srv := server.New(server.Options{Name: "calc", Version: "1.0"})
	err := server.AddTool(srv, mcp.Tool{Name: "add"}, func(_ context.Context, _ *server.Request, in operands) (string, error) {
		return fmt.Sprint(in.A + in.B), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	return srv
}

func Example() {
	ctx := context.Background()
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "calc", InProcess: calculator()}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	s, err := h.Connect(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	r := s.Call(ctx, "calc:add", operands{A: 1, B: 2})
	fmt.Println(r.Outcome, r.Text())
	// Output: ok 3
}

// Each user has a Session, with a policy of its own, on one shared connection.
func ExampleHost_Connect() {
	ctx := context.Background()
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "calc", InProcess: calculator(), Shared: true}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	for _, user := range []string{"admin", "guest"} {
		s, err := h.Connect(ctx, &host.SessionOptions{User: user, Policy: session.Policy{ReadOnly: user == "guest"}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(user, s.Call(ctx, "calc:add", operands{A: 1, B: 2}).Outcome)
		s.Close()
	}
	// Output:
	// admin ok
	// guest tool_error
}

// tokenFromVault stands for the program's own store of secrets.
func tokenFromVault(_ context.Context, user string) (string, error) {
	fmt.Println("fetching the token of", user)
	return "token-of-" + user, nil
}

func ExampleCredentials_fetch() {
	ctx := context.Background()
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "crm", InProcess: calculator()}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	s, err := h.Connect(ctx, &host.SessionOptions{User: "ada", Credentials: map[string]host.Credentials{
		"crm": {Fetch: func(ctx context.Context) (host.Credentials, error) {
			token, err := tokenFromVault(ctx, "ada")
			return host.Credentials{Token: token}, err
		}},
	}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(s.Status()[0].State)
	// Output:
	// fetching the token of ada
	// ready
}
