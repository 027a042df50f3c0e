package session_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/secret"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func TestRedactionKeepsInProportion(t *testing.T) {
	quote := strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`)
	for _, depth := range []int{secret.MaxEmbedded, 40} {
		args := `{"password":"s3cret","note":"kept"}`
		for range depth {
			args = `{"a":"` + quote.Replace(args) + `"}`
		}
		var log bytes.Buffer
		s := openWith(t, session.Options{Audit: session.Audit{Logger: slog.New(slog.NewJSONHandler(&log, nil)), MaxBytes: 1 << 30}})
		s.Call(t.Context(), "a:t", args)
		if got := log.String(); len(got) > 1000 || strings.Contains(got, "s3cret") || strings.Contains(got, "kept") != (depth == secret.MaxEmbedded) {
			t.Errorf("at depth %d the record is %.1000s", depth, got)
		}
	}
}

func TestALostRecordIsReported(t *testing.T) {
	for _, strict := range []bool{false, true} {
		var records, log bytes.Buffer
		a, full := newRig("a"), true
		disk := writerFunc(func(p []byte) (int, error) {
			if full {
				return 0, errors.New("no space left")
			}
			fmt.Fprint(&records, "after ", a.Got(mcp.MethodCallTool), " ")
			return records.Write(p)
		})
		s := openWith(t, session.Options{
			Audit:  session.Audit{Logger: slog.New(slog.NewJSONHandler(disk, nil)), Strict: strict},
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})),
		}, session.Server{Name: "a", Endpoint: inProcess(a)})
		events := s.Events(t.Context())
		r := s.Call(t.Context(), "a:echo", text{Text: "x"})
		wantEqual(t, "refused", errors.Is(r.Err, client.ErrRefused) && a.Got(mcp.MethodCallTool) == 0, strict)
		wantEqual(t, "logged", strings.Contains(log.String(), "no space left"), true)
		wantEqual(t, "an event", len(pending(events, session.Problem)) > 0, true)

		full = false
		wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
		first, _, _ := strings.Cut(records.String(), "\n")
		wantEqual(t, "recorded before it was sent", strings.HasPrefix(first, "after 0 ") && strings.Contains(first, "sending tool call"), strict)
	}
	if _, err := session.Connect(t.Context(), nil, &session.Options{Audit: session.Audit{Strict: true}}); err == nil {
		t.Error("a strict audit without a Logger was accepted")
	}
}
