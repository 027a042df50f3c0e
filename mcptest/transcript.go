package mcptest

import (
	"context"
	"errors"
	"io"

	"github.com/patchbay/patchbay/internal/transcript"
)

// Transcript is a server that answers from a recording made by "patchbay tee".
// Give it to a host as InProcess. Each connection starts the recording afresh.
//
// A request gets the answer to the recorded one with the same method and params,
// whatever their order, ids and _meta, with the progress, notifications and
// requests for input that went with it. Equal requests get their answers in turn,
// and then the last one again. Any other request gets a protocol error that says
// how it differs from the nearest one, and so does a call whose request for input
// is not answered as it was.
type Transcript struct {
	// Masks name the values in the client's messages that may differ from the
	// recording, by the end of their path: "arguments.since", or "items.*.id". They
	// must not be changed once it serves.
	Masks []string

	recording *transcript.Transcript
}

// ReadTranscript reads a recording. Its error matches [io/fs.ErrNotExist],
// store.ErrDamaged or store.ErrNewerFormat where one of them applies.
func ReadTranscript(path string) (*Transcript, error) {
	recording, err := transcript.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return &Transcript{recording: recording}, nil
}

// Serve serves one connection until in or ctx ends, or the client makes the
// request during which the recorded server exited.
func (t *Transcript) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if t.recording == nil {
		return errors.New("mcptest: a Transcript must come from ReadTranscript")
	}
	return t.recording.Serve(ctx, in, out, transcript.Masks{Paths: t.Masks})
}
