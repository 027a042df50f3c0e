package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
	"github.com/patchbay/patchbay/session"
)

// A rig is a host, its servers, and one Session that lives throughout.
type rig struct {
	host    *host.Host
	session *session.Session
	pool    *http.Transport
	steady  []string // the servers that are never killed
	victims []string
	service service

	stop    context.CancelFunc
	running sync.WaitGroup

	calls, lost, kills, sessions atomic.Int64

	mu       sync.Mutex
	wrong    int
	examples []error
}

// watched is the steady server whose process is measured.
const watched = "steady-http-2026-07-28"

func newRig(ctx context.Context) (r *rig, err error) {
	r = &rig{pool: httpclient.NewTransport()}
	ctx, r.stop = context.WithCancel(ctx)
	steady, err := r.define(ctx, "steady", &r.steady)
	victims, victimErr := r.define(ctx, "victim", &r.victims)
	if err = errors.Join(err, victimErr); err == nil {
		r.host, err = host.New(host.Options{
			Servers: append(steady, victims...), HTTPClient: &http.Client{Transport: r.pool},
			Handlers:    client.Handlers{Elicitation: elicitation.DeclineAll()},
			Supervision: session.Supervision{MaxBackoff: time.Second},
		})
	}
	if err == nil {
		r.session, err = r.host.Connect(ctx, nil)
	}
	if err == nil {
		err = r.service.open()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	events := r.session.Events(ctx)
	r.running.Go(func() {
		for range events {
		}
	})
	return r, nil
}

// define returns a server for each transport and era, and notes their names.
func (r *rig) define(ctx context.Context, group string, names *[]string) ([]host.Server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	url, err := keepServing(ctx, &r.running, self, r.fault)
	env := map[string]string{roleVariable: "stdio"}
	servers := []host.Server{
		{Name: "stdio", Protocol: "2026-07-28", Command: self, Env: env, Shared: true},
		{Name: "stdio", Protocol: "2025-11-25", Command: self, Env: env},
		{Name: "http", Protocol: "2026-07-28", URL: url},
		{Name: "http", Protocol: "2025-11-25", URL: url},
		{Name: "sse", Protocol: "2024-11-05", URL: url, Transport: client.SSE},
	}
	for i := range servers {
		s := &servers[i]
		s.Name = fmt.Sprintf("%s-%s-%s", group, s.Name, s.Protocol)
		*names = append(*names, s.Name)
	}
	return servers, err
}

func (r *rig) close() {
	r.service.close()
	if r.host != nil {
		r.host.Close()
	}
	r.stop()
	r.running.Wait()
}

// fault notes something that no kill accounts for.
func (r *rig) fault(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wrong++; len(r.examples) < 5 {
		r.examples = append(r.examples, err)
	}
}

func (r *rig) faults() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d things went wrong that no kill accounts for, first:\n%w", r.wrong, errors.Join(r.examples...))
}
