package mcptest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

const roleVariable = "MCPTEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "bank":
		bank, _ := newBank()
		_ = bank.ServeStdio(context.Background())
	case "broken":
		fmt.Fprintln(os.Stderr, "no ledger")
		os.Exit(3)
	default:
		goleak.VerifyTestMain(m)
	}
}

// mirror is a server that sends back what it gets.
type mirror struct{}

func (mirror) Serve(_ context.Context, in io.Reader, out io.Writer) error {
	_, err := io.Copy(out, in)
	return err
}

func message(name string) string { return `{"jsonrpc":"2.0","method":"` + name + `"}` }

// summary names each line that is one of the messages, and shows the rest as "?"
// or, if it is the start of one, as "cut".
func summary(output string) string {
	var names []string
	for line := range strings.Lines(output) {
		switch line = strings.TrimSpace(strings.TrimPrefix(line, "data: ")); {
		case line == "":
		case line == message("a") || line == message("b"):
			names = append(names, line[len(line)-3:len(line)-2])
		case strings.HasPrefix(message("a"), line):
			names = append(names, "cut")
		default:
			names = append(names, "?")
		}
	}
	return strings.Join(names, " ")
}

// What becomes of the messages a and b, if a fault strikes a: a pattern for what
// arrives, and the least and the most time that this takes.
var effects = map[mcptest.Fault]struct {
	arrives     string
	least, most time.Duration
}{
	mcptest.FaultDelay:     {"a b", 1, time.Second},
	mcptest.FaultDrop:      {"b", 0, 0},
	mcptest.FaultDuplicate: {"a a b", 0, 0},
	mcptest.FaultReorder:   {"b a", 0, 0},
	mcptest.FaultTruncate:  {"cut( b)?", 0, 0},
	mcptest.FaultGarbage:   {`\? a b`, 0, 0},
	mcptest.FaultCrash:     {"", 0, 0},
	mcptest.FaultStall:     {"a b", time.Hour, time.Hour},
}

func eachEffect(t *testing.T, carry func(t *testing.T, f mcptest.Faults, fault mcptest.Fault) (arrived string)) {
	for fault, want := range effects {
		for _, direction := range []string{"to the server", "to the client"} {
			t.Run(string(fault)+" "+direction, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := mcptest.Faults{ToClient: mcptest.Rates{fault: 1}, Methods: []string{"a"}, Delay: time.Second, Stall: time.Hour}
					if direction == "to the server" {
						f.ToServer, f.ToClient = f.ToClient, nil
					}
					began := time.Now()
					got := summary(carry(t, f, fault))
					if took := time.Since(began); !regexp.MustCompile("^"+want.arrives+"$").MatchString(got) || took < want.least || took > want.most {
						t.Errorf("got %q after %s, want %+v", got, took, want)
					}
				})
			})
		}
	}
}

func TestEachFaultOnAStream(t *testing.T) {
	eachEffect(t, func(t *testing.T, f mcptest.Faults, fault mcptest.Fault) string {
		var out strings.Builder
		err := f.Stream(mirror{}).Serve(t.Context(), strings.NewReader(message("a")+"\n"+message("b")), &out)
		if (err != nil) != (fault == mcptest.FaultCrash) {
			t.Errorf("Serve returned %v", err)
		}
		return out.String()
	})
}

// post reports whether the handler broke the connection.
func post(h http.Handler, w http.ResponseWriter, body string) (broke bool) {
	defer func() { broke = recover() != nil }()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
	return false
}

func TestEachFaultOverHTTP(t *testing.T) {
	eachEffect(t, func(t *testing.T, f mcptest.Faults, fault mcptest.Fault) string {
		w := httptest.NewRecorder()
		if f.ToServer == nil {
			post(f.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, "data: %s\r\n\r", message("a"))
				fmt.Fprintf(w, "\ndata: %s\n\n", message("b"))
			})), w, "{}")
			return w.Body.String()
		}
		bodies := make(chan string, 3)
		h := f.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body) + "\n"
		}))
		if fault == mcptest.FaultReorder {
			go post(h, httptest.NewRecorder(), message("a"))
			synctest.Wait()
			post(h, w, message("b"))
			synctest.Wait()
		} else if !post(h, w, message("a")) {
			post(h, httptest.NewRecorder(), message("b"))
		}
		var arrived string
		for len(bodies) > 0 {
			arrived += <-bodies
		}
		return arrived
	})
}

func TestTheSeedDecides(t *testing.T) {
	run := func(seed uint64) string {
		var in, out strings.Builder
		for i := range 1000 {
			fmt.Fprintln(&in, message(fmt.Sprint(i)))
		}
		f := mcptest.Faults{Seed: seed, ToClient: mcptest.Rates{mcptest.FaultDrop: 0.3, mcptest.FaultTruncate: 0.1, mcptest.FaultGarbage: 0.1}}
		if err := f.Stream(mirror{}).Serve(t.Context(), strings.NewReader(in.String()), &out); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if once, again, other := run(1), run(1), run(2); once != again || once == other {
		t.Error("the faults do not follow from the seed")
	}
	if lines := strings.Count(run(1), "\n"); lines < 740 || lines > 860 {
		t.Errorf("%d lines arrived, want about 800", lines)
	}
}

func TestBadFaultsAreRefused(t *testing.T) {
	for want, f := range map[string]mcptest.Faults{
		"not a fault":     {ToServer: mcptest.Rates{"flood": 1}},
		"not from 0 to 1": {ToClient: mcptest.Rates{mcptest.FaultDrop: math.NaN()}},
		"over 1":          {ToClient: mcptest.Rates{mcptest.FaultDrop: 0.6, mcptest.FaultCrash: 0.6}},
		"negative":        {Stall: -1},
	} {
		w := httptest.NewRecorder()
		post(f.Handler(http.NotFoundHandler()), w, "{}")
		err := f.Stream(mirror{}).Serve(t.Context(), strings.NewReader(""), io.Discard)
		if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(w.Body.String(), want) {
			t.Errorf("got %v and %s, want %q", err, w.Body, want)
		}
	}
	if _, err := mcptest.Proxy("localhost:80", nil); err == nil {
		t.Error("a proxy took an address that is no URL")
	}
}

func TestFaultsInFrontOfACommand(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	call := func(role string, fault mcptest.Fault) client.Result {
		f := mcptest.Faults{ToClient: mcptest.Rates{fault: 1}, Methods: []string{mcp.MethodCallTool}}
		return callOnce(host.Server{InProcess: f.Stream(mcptest.Process{Command: self, Env: map[string]string{roleVariable: role, "GORACE": "atexit_sleep_ms=0"}})})
	}
	if r := call("bank", mcptest.FaultGarbage); r.Text() != "paid" {
		t.Errorf("got %+v", r)
	}
	if r := call("bank", mcptest.FaultCrash); !errors.Is(r.Err, client.ErrDisconnected) || !r.MayHaveRun {
		t.Errorf("got %+v", r)
	}
	if r := call("broken", mcptest.FaultDelay); !strings.Contains(r.Text(), "no ledger") {
		t.Errorf("got %+v", r)
	}
}

func TestProxyKeepsAnSSEClientWithIt(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: http://%s/messages?from=%s\n\n", r.Host, r.URL)
	}))
	defer remote.Close()
	proxy, err := mcptest.Proxy(remote.URL+"/sse?k", remote.Client().Transport)
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	mcptest.Faults{}.Handler(proxy).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if got := w.Body.String(); got != "event: endpoint\ndata: /messages?from=/sse?k\n\n" {
		t.Errorf("got %q", got)
	}
}
