package mcptest_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
)

// callOnce calls a server's tool "pay" through a Session.
func callOnce(s host.Server) client.Result {
	s.Name = "bank"
	h, err := host.New(host.Options{Servers: []host.Server{s}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	session, err := h.Connect(context.Background(), nil)
	if err != nil {
		log.Fatal(err)
	}
	return session.Call(context.Background(), "bank:pay", nil)
}

// newBank returns a server that pays, and a count of its payments.
func newBank() (*server.Server, <-chan struct{}) {
	bank, payments := server.New(server.Options{Name: "bank"}), make(chan struct{}, 100)
	err := server.AddTool(bank, mcp.Tool{Name: "pay"}, func(context.Context, *server.Request, struct{}) (string, error) {
		payments <- struct{}{}
		return "paid", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	return bank, payments
}

// The server dies after it has acted, and before its answer gets out.
func ExampleFaults_Stream() {
	bank, payments := newBank()
	faults := mcptest.Faults{
		ToClient: mcptest.Rates{mcptest.FaultCrash: 1},
		Methods:  []string{mcp.MethodCallTool},
	}
	r := callOnce(host.Server{InProcess: faults.Stream(bank)})
	fmt.Println(r.Outcome, r.MayHaveRun, len(payments))
	// Output: protocol_error true 1
}

// None of these faults loses anything, so the call succeeds under any seed.
func ExampleFaults_Handler() {
	bank, payments := newBank()
	faults := mcptest.Faults{
		Seed:     7,
		ToServer: mcptest.Rates{mcptest.FaultDelay: 0.5},
		ToClient: mcptest.Rates{mcptest.FaultDuplicate: 0.3, mcptest.FaultGarbage: 0.3},
	}
	web := httptest.NewServer(faults.Handler(bank.Handler()))
	defer web.Close()
	r := callOnce(host.Server{URL: web.URL})
	fmt.Println(r.Outcome, r.Text(), len(payments))
	// Output: ok paid 1
}

func ExampleProxy() {
	bank, _ := newBank()
	remote := httptest.NewServer(bank.Handler())
	defer remote.Close()

	proxy, err := mcptest.Proxy(remote.URL+"/mcp", nil)
	if err != nil {
		log.Fatal(err)
	}
	faults := mcptest.Faults{ToClient: mcptest.Rates{mcptest.FaultTruncate: 1}, Methods: []string{mcp.MethodCallTool}}
	web := httptest.NewServer(faults.Handler(proxy))
	defer web.Close()
	r := callOnce(host.Server{URL: web.URL})
	fmt.Println(r.Outcome, r.MayHaveRun)
	// Output: protocol_error true
}

// A script can send what no real server should.
func ExampleScript() {
	sloppy := &mcptest.Server{Protocol: "2025-06-18", Tools: map[string]mcptest.Script{
		"pay": func(_ context.Context, x *mcptest.Exchange) any {
			x.Send("DEBUG: paying")
			x.Progress(2)
			x.Progress(1)
			return mcp.Errorf(mcp.CodeInternalError, "out of money")
		},
	}}
	r := callOnce(host.Server{InProcess: sloppy})
	fmt.Println(r.Outcome, len(sloppy.Received(mcp.MethodCallTool)))
	fmt.Println(r.Err)
	// Output:
	// protocol_error 1
	// server "bank": tool "pay": out of money (code -32603)
}
