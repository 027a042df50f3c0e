package openai

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

func TestWhatIsRetried(t *testing.T) {
	for name, tt := range map[string]struct {
		first   http.HandlerFunc
		retried bool
	}{
		"429":                        {reply(429, `{"error":{"message":"slow down"}}`, "Retry-After-Ms", "1"), true},
		"a proxy's page":             {reply(502, "<html>"), true},
		"a dropped connection":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"cut before the first token": {ok(events(delta(`"role":"assistant","content":""`))), true},
		"overloaded":                 {ok(events(`{"error":{"type":"overloaded_error","message":"busy"}}`)), true},
		"overloaded after a token":   {ok(events(says("a"), `{"error":{"type":"overloaded_error","message":"busy"}}`)), false},
		"401":                        {reply(401, ""), false},
		"no quota":                   {reply(429, `{"error":{"message":"pay","code":"insufficient_quota"}}`), false},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, tt.first, hello)
			if _, err := e.provider(t, Options{}).Generate(t.Context(), ask(), nil); (err == nil) != tt.retried || (len(e.all()) == 2) != tt.retried {
				t.Errorf("got %v after %d requests", err, len(e.all()))
			}
		})
	}
}

func TestRetryAfterIsReportedWhenItIsTooLong(t *testing.T) {
	e := serve(t, reply(429, `{"error":{"message":"slow down"}}`, "Retry-After", "3600"))
	_, err := e.provider(t, Options{}).Generate(t.Context(), ask(), nil)
	service, isService := errors.AsType[*llm.Error](err)
	if !isService || service.Status != 429 || service.RetryAfter != time.Hour || !errors.As(err, new(*mcp.LimitError)) || len(e.all()) != 1 {
		t.Errorf("got %v after %d requests", err, len(e.all()))
	}
}

type countedBody struct {
	io.Reader
	open *int
}

func (b countedBody) Close() error { *b.open--; return nil }

func TestWaitsBetweenAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		start, open := time.Now(), 0
		after := []string{"60", start.Add(90 * time.Second).UTC().Format(http.TimeFormat), "", ""}
		p := inMemory(func(*http.Request) *http.Response {
			at = append(at, time.Since(start))
			open++
			return &http.Response{StatusCode: 503, Header: http.Header{"Retry-After": {after[len(at)-1]}}, Body: countedBody{strings.NewReader(""), &open}}
		}).provider(t, Options{})
		_, err := p.Generate(t.Context(), ask(), nil)
		if limit, isLimit := errors.AsType[*mcp.LimitError](err); !isLimit || limit.Max != 4 || open != 0 {
			t.Fatalf("got %v, with %d bodies open", err, open)
		}
		if at[1] != time.Minute || at[2] != 90*time.Second || at[3] < 91*time.Second || at[3] > 92*time.Second {
			t.Errorf("attempts at %v", at)
		}
	})
}

func TestSilenceIsBoundedButNotLength(t *testing.T) {
	for gap, fails := range map[time.Duration]bool{5*time.Minute - time.Second: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			p := inMemory(func(r *http.Request) *http.Response {
				body, w := io.Pipe()
				go func() {
					defer w.Close()
					for _, event := range []string{says("a"), says("b"), done} {
						select {
						case <-time.After(gap):
							fmt.Fprint(w, events(event))
						case <-r.Context().Done():
							w.CloseWithError(r.Context().Err())
							return
						}
					}
				}()
				return &http.Response{StatusCode: 200, Body: body}
			}).provider(t, Options{})
			_, err := p.Generate(t.Context(), ask(), func(llm.Delta) { time.Sleep(10 * time.Minute) })
			if timedOut := errors.Is(err, context.DeadlineExceeded) && errors.As(err, new(*mcp.LimitError)); timedOut != fails || !fails && err != nil {
				t.Errorf("with gaps of %v: %v", gap, err)
			}
		})
	}
}

func TestASilentServiceTimesOut(t *testing.T) {
	e := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if _, err := e.provider(t, Options{IdleTimeout: time.Millisecond}).Generate(t.Context(), ask(), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestSecretsReachNoLogOrError(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		reply(503, fmt.Sprintf(`{"error":{"message":"\u001b[2Jbad %s %s %s"}}`, r.Header.Get("Authorization"), r.Header.Get("X-Token"), r.URL.RawQuery))(w, r)
	}
	for _, h := range []http.HandlerFunc{echo, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }} {
		var log bytes.Buffer
		p := serve(t, h).provider(t, Options{
			APIKey: "SECRET-key", BaseURL: "/v1?key=SECRET-query", Header: http.Header{"X-Token": {"SECRET-header"}},
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		_, err := p.Generate(t.Context(), ask(), nil)
		service, _ := errors.AsType[*llm.Error](err)
		all := fmt.Sprintf("%v %#v %+v %#v %s", err, service, p, p, &log)
		if !strings.Contains(all, "retrying") || strings.Contains(all, "SECRET") || strings.Contains(all, "\x1b") {
			t.Errorf("got %q", all)
		}
	}
}

func TestRedirects(t *testing.T) {
	e := serve(t, reply(http.StatusPermanentRedirect, "", "Location", "/moved"), hello)
	generate(t, e.provider(t, Options{}), ask())
	e.last().has(t, map[string]string{"model": `"m"`})

	elsewhere := serve(t, hello)
	e = serve(t, reply(http.StatusTemporaryRedirect, "", "Location", elsewhere.url))
	for _, client := range []*http.Client{nil, {CheckRedirect: func(*http.Request, []*http.Request) error { return nil }}} {
		_, err := e.provider(t, Options{Preset: Azure, APIKey: "key", HTTPClient: client}).Generate(t.Context(), ask(), nil)
		if err == nil || !strings.Contains(err.Error(), elsewhere.url) || len(elsewhere.all()) > 0 {
			t.Errorf("got %v, and the other origin had %d requests", err, len(elsewhere.all()))
		}
	}
}
