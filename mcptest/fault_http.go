package mcptest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
)

const eventStream = "text/event-stream"

// Handler puts the faults in front of an HTTP server of any revision and either
// transport: the handler of a *server.Server, or a [Proxy]. They strike the
// bodies of POSTs and the messages in successful responses. If the Faults are not
// valid, every request gets status 500 and the reason.
func (f Faults) Handler(server http.Handler) http.Handler {
	h := &faultyHandler{server: server, sessions: map[string]*link{}, stalls: map[*lane]time.Time{}}
	h.toServer, h.toClient, h.err = f.lanes()
	h.life, h.end = context.WithCancel(context.Background())
	return h
}

type faultyHandler struct {
	server             http.Handler
	toServer, toClient *lane
	err                error

	mu       sync.Mutex
	life     context.Context // ends with the next crash
	end      context.CancelFunc
	sessions map[string]*link // by session id or by address to post to; nil after a crash
	stalls   map[*lane]time.Time
}

func (h *faultyHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.err != nil {
		http.Error(w, h.err.Error(), http.StatusInternalServerError)
		return
	}
	k, life := h.find(r)
	if k == nil {
		http.Error(w, "no such session", http.StatusNotFound)
		return
	}
	ctx, abort := context.WithCancelCause(r.Context())
	defer abort(nil)
	defer context.AfterFunc(life, func() { abort(errCrashed) })()
	r = r.Clone(ctx)
	r.Header.Del("Accept-Encoding") // the messages must stay readable

	response := &faultyResponse{ResponseWriter: w, handler: h, request: r, link: k, abort: abort}
	response.pipe = newPipe(ctx, abort, h.toClient, flushing{w})
	response.pipe.crash = func() {
		abort(errCrashed)
		h.crash()
	}
	defer response.pipe.held.Wait()

	h.awaitStall(ctx, h.toServer)
	if r.Method == http.MethodPost {
		h.post(response, r)
	} else {
		h.server.ServeHTTP(response, r)
	}
	response.finish()
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler) // how a handler breaks its connection
	}
}

// post gives a message from the client its fate.
func (h *faultyHandler) post(w *faultyResponse, r *http.Request) {
	ctx, l := r.Context(), h.toServer
	message, err := io.ReadAll(r.Body)
	if err != nil {
		w.abort(err)
		return
	}
	f := l.roll(w.link.method(message, true), message)
	switch f.fault {
	case FaultDelay:
		pause(ctx, f.delay(l.Delay), nil)
	case FaultReorder:
		pause(ctx, l.Delay, l.next())
	case FaultStall:
		h.stall(l)
		h.awaitStall(ctx, l)
	case FaultCrash:
		w.pipe.crash()
	case FaultGarbage:
		h.serve(discarding{}, r, f.garbage())
	case FaultTruncate:
		message = f.cut(message)
	case FaultDrop:
		if env, _ := codec.Parse(message, codec.DefaultMaxDepth); env.Method != nil && env.ID != nil {
			<-ctx.Done()
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
		return
	}
	l.delivered()
	h.serve(w, r, message)
	if f.fault == FaultDuplicate {
		// Nobody reads the second answer, so a question in it would wait for ever.
		ctx, cancel := context.WithTimeout(ctx, l.Stall)
		defer cancel()
		h.serve(discarding{}, r.WithContext(ctx), message)
	}
}

func (h *faultyHandler) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	if r.Context().Err() == nil {
		r = r.Clone(r.Context())
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		r.Header.Del("Content-Length")
		h.server.ServeHTTP(w, r)
	}
}

// find returns the link of a request, or nil if its session was lost in a crash.
func (h *faultyHandler) find(r *http.Request) (*link, context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range []string{r.Header.Get(header.SessionID), r.URL.RequestURI()} {
		if k, known := h.sessions[name]; known {
			return k, h.life
		}
	}
	return new(link), h.life
}

func (h *faultyHandler) remember(session string, k *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[session] = k
}

func (h *faultyHandler) crash() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end()
	h.life, h.end = context.WithCancel(context.Background())
	for session := range h.sessions {
		h.sessions[session] = nil
	}
	clear(h.stalls)
}

func (h *faultyHandler) stall(l *lane) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalls[l] = time.Now().Add(l.Stall)
}

func (h *faultyHandler) awaitStall(ctx context.Context, l *lane) {
	h.mu.Lock()
	left := time.Until(h.stalls[l])
	h.mu.Unlock()
	if left > 0 {
		pause(ctx, left, nil)
	}
}

func hasType(h http.Header, mediaType string) bool {
	got, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(got), mediaType)
}

// discarding is the response to a request that the client did not make.
type discarding struct{}

func (discarding) Header() http.Header         { return http.Header{} }
func (discarding) Write(p []byte) (int, error) { return len(p), nil }
func (discarding) WriteHeader(int)             {}
func (discarding) Flush()                      {}
