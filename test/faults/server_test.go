package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
)

// scenarioVariable makes the test binary the faulty server of a scenario.
const scenarioVariable = "FAULTTEST_SCENARIO"

func TestMain(m *testing.M) {
	encoded := os.Getenv(scenarioVariable)
	if encoded == "" {
		goleak.VerifyTestMain(m)
	}
	var s scenario
	check(json.Unmarshal([]byte(encoded), &s))
	s.Journal.write(entry{Process: os.Getpid()})
	s.Seed += uint64(len(s.Journal.read())) << 32 // or it would crash as the last one did
	if err := s.faults().Stream(s.server()).Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A journal is a directory where the server's side records what really happened,
// from whichever process it is in.
type journal string

type entry struct {
	At      time.Time
	Ran     string // the token of a call whose tool acted
	Process int    // the id of a server process that started
	mcptest.Injection
}

func (j journal) write(e entry) {
	e.At = time.Now()
	f, err := os.OpenFile(filepath.Join(string(j), "entries"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(err)
	defer f.Close()
	check(json.NewEncoder(f).Encode(e))
}

func (j journal) read() (entries []entry) {
	data, _ := os.ReadFile(filepath.Join(string(j), "entries")) // missing if nothing happened
	for line := range strings.Lines(string(data)) {
		var e entry
		check(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

// heal ends the faults.
func (j journal) heal() { check(os.Mkdir(filepath.Join(string(j), "healed"), 0o700)) }

func (j journal) allow(i mcptest.Injection) bool {
	if _, err := os.Stat(filepath.Join(string(j), "healed")); err == nil {
		return false
	}
	j.write(entry{Injection: i})
	return true
}

// Every message of a call, but for progress and cancellation, holds its token.
type arguments struct {
	Token string `json:"token"`
}

// The tools, and two ways to call none.
const (
	echoes     = "echoes"
	repeatable = "repeatable" // marked idempotent
	fails      = "fails"
	rejects    = "rejects" // with a protocol error
	reports    = "reports" // progress
	asks       = "asks"
	hangs      = "hangs"
	unknown    = "unknown"
	misused    = "misused" // echoes, with bad arguments
)

const rejectionCode = 4711

func (s *scenario) server() *server.Server {
	srv := server.New(server.Options{Protocols: []string{s.Protocol}})
	act := func(ctx context.Context, req *server.Request, in arguments) (string, error) {
		if req.Name() == asks {
			form := json.RawMessage(`{"type":"object","properties":{"token":{"type":"string"}}}`)
			answer, err := req.Elicit("q", &mcp.ElicitParams{Message: in.Token, RequestedSchema: form})
			if err != nil {
				return "", err
			}
			if got, _ := json.Marshal(answer.Content); !strings.Contains(string(got), in.Token) {
				return "", fmt.Errorf("%s got the answer %s %s", in.Token, answer.Action, got)
			}
		}
		s.Journal.write(entry{Ran: in.Token})
		switch req.Name() {
		case fails:
			return "", errors.New(in.Token)
		case rejects:
			return "", mcp.Errorf(rejectionCode, "%s", in.Token)
		case reports:
			for step := range 4 {
				req.Progress(mcp.Progress{Progress: float64(step + 1)})
				time.Sleep(time.Millisecond)
			}
		case hangs:
			<-ctx.Done()
			return "", ctx.Err()
		}
		return in.Token, nil
	}
	for _, name := range []string{echoes, repeatable, fails, rejects, reports, asks, hangs} {
		check(server.AddTool(srv, mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{IdempotentHint: new(name == repeatable)}}, act))
	}
	return srv
}
