// Package wire is what a host and its script worker say to each other.
//
// The worker begins with the line [Greeting]. From then on the two alternate.
// The host sends one frame: [Begin], and later the result of a call. The worker
// runs the script until it can go no further, sends a frame for each log and
// call on the way, and closes the step with [Idle] or one of the endings.
//
// Both ends are the same binary, so the protocol has no version.
package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// Setup is the Data of [Begin], as JSON.
type Setup struct {
	Code  string
	Tools []string
	Seed  uint64

	RunTime     time.Duration
	MemoryBytes int
	StackDepth  int
	OutputBytes int
}

// A Kind says what a frame is, and so which of its fields are set.
type Kind byte

// From the host. Each has a Time.
const (
	Begin      Kind = iota + 1 // Data is a Setup
	Structured                 // call N gave the JSON in Data
	Text                       // call N gave the text in Data
	Failed                     // call N failed for the reason in Data
)

// From the worker. N is a line of the script, or 0 if none is known.
const (
	Log       Kind = iota + 16 // Data
	Call                       // of the tool Name, with the arguments in Data
	Idle                       // the script waits for a result
	Returned                   // Data
	Threw                      // Data
	OutOfTime                  // the script was interrupted
	TooDeep                    // the script's stack is full
	TooLarge                   // the script has asked for more than any memory
)

// A Frame is one message.
type Frame struct {
	Kind Kind
	N    int
	Time int64 // in milliseconds since 1970
	Name string
	Data []byte
}

type header struct {
	Kind                   Kind
	N                      uint32
	Time                   int64
	NameLength, DataLength uint32
}

// ErrTooLarge means that a frame is larger than its reader has room for.
var ErrTooLarge = errors.New("the frame is too large")

// Write sends f.
func Write(w io.Writer, f Frame) error {
	head, err := binary.Append(nil, binary.BigEndian, header{f.Kind, uint32(f.N), f.Time, uint32(len(f.Name)), uint32(len(f.Data))})
	if err == nil {
		_, err = w.Write(append(head, f.Name...))
	}
	if err == nil && len(f.Data) > 0 {
		_, err = w.Write(f.Data)
	}
	return err
}

// Read returns the next frame. It refuses one whose name and data exceed room
// before it takes any memory for them.
func Read(r io.Reader, room int) (Frame, error) {
	var h header
	if err := binary.Read(r, binary.BigEndian, &h); err != nil {
		return Frame{}, err
	}
	size := int64(h.NameLength) + int64(h.DataLength)
	if size > int64(room) {
		return Frame{}, ErrTooLarge
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return Frame{}, err
	}
	return Frame{h.Kind, int(h.N), h.Time, string(body[:h.NameLength]), body[h.NameLength:]}, nil
}
