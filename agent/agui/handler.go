package agui

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/internal/contain"
)

// Options configure a handler. Only User is required.
type Options struct {
	// User says who makes a request, from a cookie or a token that it has checked.
	// An error or an empty name is answered with status 401.
	User func(*http.Request) (string, error)

	// StopOnDisconnect stops a turn when the run that started or resumed it is
	// cut off. That is how most AG-UI front ends say stop, but a reload then stops
	// the turn too. By default the turn goes on.
	StopOnDisconnect bool

	// BodyBytes bounds a request, in which most clients repeat the whole history.
	// The default is 32 MiB.
	BodyBytes int64

	// EventBytes bounds the media and long texts in a snapshot or a tool's result, as
	// encoded. What does not fit gives way to a note, media first and the oldest
	// first. The thread keeps it all. The default is 6 MiB, since AG-UI's own client
	// refuses an event of more than 10.
	EventBytes int

	// Transfer is how long a client may take to send its request, or to take each
	// 64 KiB of the response. The default is 30 seconds.
	Transfer time.Duration

	// Logger gets the details of failures, of which clients learn only the kind.
	// The default is silent.
	Logger *slog.Logger
}

type handler struct {
	threads *thread.Threads
	opts    Options
}

// New returns a handler that serves a run for each POST, at whatever path it is
// mounted. It sets no CORS headers. It takes only application/json, which another
// site's page cannot send without them.
func New(threads *thread.Threads, opts Options) (http.Handler, error) {
	if threads == nil || opts.User == nil {
		return nil, errors.New("agui: Threads and Options.User are required")
	}
	if opts.BodyBytes < 0 || opts.EventBytes < 0 || opts.Transfer < 0 {
		return nil, errors.New("agui: a limit is negative")
	}
	opts.BodyBytes = cmp.Or(opts.BodyBytes, 32<<20)
	opts.EventBytes = cmp.Or(opts.EventBytes, 6<<20)
	opts.Transfer = cmp.Or(opts.Transfer, 30*time.Second)
	opts.Logger = contain.Logger(opts.Logger)
	return &handler{threads, opts}, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "a run is a POST", http.StatusMethodNotAllowed)
		return
	}
	user, err := h.user(r)
	if err != nil || user == "" {
		http.Error(w, "the request names no known user", http.StatusUnauthorized)
		return
	}
	in, status, err := h.read(w, r)
	if err != nil {
		http.Error(w, err.Error(), status)
		return
	}
	out, ctx := openStream(r.Context(), w, h.opts.Transfer)
	defer out.close()
	key := thread.Key{User: user, ID: in.ThreadID}
	(&run{handler: h, key: key, in: in, out: out, view: newView(h.opts.EventBytes)}).serve(ctx)
}

func (h *handler) user(r *http.Request) (user string, err error) {
	if panicked := contain.Call(func() { user, err = h.opts.User(r) }); panicked != nil {
		h.opts.Logger.Error("agui: Options.User failed", "error", panicked)
		return "", panicked
	}
	return user, err
}
