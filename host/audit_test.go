package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

func TestAudit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	s := connect(t, newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: manyTools("a", 3)}}, Policy: session.Policy{Deny: []string{"t1"}, Approve: []string{"t2"}},
		AuditFile: path, Audit: session.Audit{Redact: []string{"tax id"}, MaxBytes: 400},
	}), &host.SessionOptions{User: "u"})
	s.Call(t.Context(), "a__t0", json.RawMessage(`{"author":"kept","n":9007199254740993,"API_KEY":"s3cret","deep":[{"dbPassword":{"x":"s3cret"}}],
		"taxId":"s3cret","body":"{\"pwd\":\"s3cret\"}","headers":[{"name":"X-Auth","value":"s3cret"},{"Name":"token","Value":"s3cret"}]}`))
	s.Call(t.Context(), "a__t1", nil)
	s.Call(session.Approved(t.Context(), "a:t2"), "a:t2", text{Text: strings.Repeat("x", 1<<20)})
	s.Call(t.Context(), "b:t", nil)
	log := string(must(os.ReadFile(path)))
	records := slices.Collect(strings.Lines(log))
	wantEqual(t, "records", len(records), 4)
	wantEqual(t, "has a secret or is uncut", strings.Contains(log, "s3cret") || len(log) > 4000, false)
	for i, wants := range [][]string{
		{`"user":"u"`, `"tool":"a:t0"`, `"outcome":"ok"`, "kept", "9007199254740993"},
		{`"tool":"a:t1"`, `"cause":"policy:deny"`, `"may_have_run":false`},
		{`"approved":true`, "bytes in all"},
		{`"cause":"unknown_tool"`},
	} {
		for _, want := range wants {
			if !strings.Contains(records[i], want) {
				t.Errorf("no %s in %s", want, records[i])
			}
		}
	}
}

func TestAuditMissesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, closed := filepath.Join(t.TempDir(), "audit.jsonl"), make(chan struct{})
		h := newHost(t, host.Options{
			Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}, AuditFile: path,
			Interceptors: []session.Interceptor{func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
				defer func() { <-closed }()
				return next(ctx, call)
			}},
		})
		s := connect(t, h, nil)
		s.Start(t.Context(), "a:nap", "[]").Wait(t.Context())
		running := s.Start(t.Context(), "a:nap", nap{Millis: 1000})
		synctest.Wait()
		h.Close()
		close(closed)
		running.Wait(t.Context())
		log := string(must(os.ReadFile(path)))
		for _, want := range []string{`"cause":"invalid"`, `"outcome":"canceled","may_have_run":true`} {
			if !strings.Contains(log, want) {
				t.Errorf("no %s in %s", want, log)
			}
		}
	})
}

func TestATornRecordSpoilsNoOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	check(os.WriteFile(path, []byte(`{"time":"20`), 0o600))
	h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}, AuditFile: path, Audit: session.Audit{Strict: true}})
	wantText(t, connect(t, h, nil).Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
	var whole []bool
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		whole = append(whole, json.Valid(line))
	}
	wantEqual(t, "whole records", fmt.Sprint(whole), "[false true true]")
}
