package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
)

var errNotDialled = errors.New("this test dials nothing")

// guardDials returns the addresses that a guard would dial for url, if every
// name resolved to answers. Nothing is really resolved or dialled.
func guardDials(url string, allow []netip.Prefix, answers ...string) (dialled []string, err error) {
	httpClient := client.GuardedHTTPClient(&client.Guard{
		Allow: allow,
		Resolve: func(context.Context, string) (addrs []netip.Addr, err error) {
			for _, answer := range answers {
				addrs = append(addrs, netip.MustParseAddr(answer))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return nil, errNotDialled
		},
	})
	resp, err := httpClient.Get(url)
	if err == nil {
		_ = resp.Body.Close()
	}
	return dialled, err
}

func TestGuardRefusesWhatIsNotPublic(t *testing.T) {
	for addr := range strings.FieldsSeq(`127.0.0.1 127.8.9.1 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1
		169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 224.0.0.1 255.255.255.255
		::1 :: fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::1`) {
		literal := "http://" + net.JoinHostPort(strings.Replace(addr, "%", "%25", 1), "80")
		for _, url := range []string{literal, "https://name.invalid"} {
			if dialled, err := guardDials(url, nil, addr); !errors.Is(err, client.ErrForbiddenAddress) || dialled != nil {
				t.Errorf("%s as %s: dialled %v, %v", addr, url, dialled, err)
			}
		}
	}
}

func TestGuardDialsOnlyTheAddressesItChecked(t *testing.T) {
	allow := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	dialled, err := guardDials("https://name.invalid", allow, "10.0.0.1", "::ffff:11.0.0.1", "2600::1", "64:ff9b::b00:1", "10.1.2.3", "::1")
	want := []string{"11.0.0.1:443", "[2600::1]:443", "[64:ff9b::b00:1]:443", "10.1.2.3:443"}
	if !slices.Equal(dialled, want) || !errors.Is(err, errNotDialled) {
		t.Errorf("dialled %v, %v", dialled, err)
	}
}

func TestGuardChecksEveryConnection(t *testing.T) {
	s := newWebServer(t, webModern, nil)
	s.Config.SetKeepAlivesEnabled(false)
	answer := make(chan netip.Addr, 1)
	answer <- netip.MustParseAddr("11.0.0.1")
	c := webConnect(t, client.Endpoint{URL: "http://name.invalid", HTTPClient: client.GuardedHTTPClient(&client.Guard{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			addr := <-answer
			answer <- addr
			return []netip.Addr{addr}, nil
		},
		// Whatever the address, this leads to the test's own server.
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
		},
	})}, nil)
	webWantDone(t, c, "ok")
	<-answer
	answer <- netip.MustParseAddr("10.0.0.1")
	if err := webWantFailure(t, c, "egress guard", false); !errors.Is(err, client.ErrForbiddenAddress) {
		t.Errorf("got %v", err)
	}
}

func ExampleGuardedHTTPClient() {
	guarded := client.GuardedHTTPClient(&client.Guard{
		// The example stands in for DNS and the network; a host leaves both unset.
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.8")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
	})
	_, err := client.Connect(context.Background(), client.Endpoint{URL: "https://typed-by-a-user.example/mcp", HTTPClient: guarded}, nil)
	fmt.Println(errors.Is(err, client.ErrForbiddenAddress))
	// Output: true
}
