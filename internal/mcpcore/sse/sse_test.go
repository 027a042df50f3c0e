package sse

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/mcp"
)

func readAll(src io.Reader, limit int) ([]Event, error) {
	var events []Event
	for r := NewReader(src, limit); ; {
		event, err := r.Next()
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

var grammar = map[string]struct {
	stream string
	want   []Event
}{
	"every line ending": {"data: a\r\n\r\ndata: b\r\rdata: c\n\n", []Event{{Data: []byte("a")}, {Data: []byte("b")}, {Data: []byte("c")}}},
	"several data":      {"data: a\r\ndata\r\ndata:b\r\ndata:  c\r\n\r\n", []Event{{Data: []byte("a\n\nb\n c")}}},
	"comments":          {":\n\n: data: x\ndata: a\n:mid\nother: y\n\n", []Event{{Data: []byte("a")}}},
	"empty events":      {"event: x\nid: 1\ndata:\n\ndata:\ndata: \n\ndata: a\n\n", []Event{{ID: "1", Data: []byte("a")}}},
	"fields":            {"event: e\nid: 7\nretry: 20\nretry: -1\nid: a\x00\ndata: :\n\n", []Event{{Type: "e", ID: "7", Retry: 20 * time.Millisecond, Data: []byte(":")}}},
	"id reset":          {"id: 1\n\nid\ndata: a\n\n", []Event{{Data: []byte("a")}}},
	"one leading BOM":   {"\ufeffdata: a\n\n\ufeffdata: b\n\n", []Event{{Data: []byte("a")}}},
	"unfinished":        {"data: a\n\ndata: b\n", []Event{{Data: []byte("a")}}},
}

func TestGrammar(t *testing.T) {
	for name, test := range grammar {
		for _, src := range []io.Reader{strings.NewReader(test.stream), iotest.OneByteReader(strings.NewReader(test.stream))} {
			got, err := readAll(src, 100)
			if diff := cmp.Diff(test.want, got); diff != "" || !errors.Is(err, io.EOF) {
				t.Errorf("%s: ended with %v; %s", name, err, diff)
			}
		}
	}
}

func TestLastIDCountsOnlyFinishedEvents(t *testing.T) {
	r := NewReader(strings.NewReader("id: 1\nretry: 5\ndata:\n\nid: 2\ndata: cut"), 100)
	if _, err := r.Next(); !errors.Is(err, io.EOF) || r.LastID() != "1" || r.Retry() != 5*time.Millisecond {
		t.Errorf("error %v, id %q, retry %v", err, r.LastID(), r.Retry())
	}
}

type endless byte

func (b endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(b)
	}
	return len(p), nil
}

func TestLimit(t *testing.T) {
	const limit = 4 << 20
	data := bytes.Repeat([]byte("0123456789abcdef"), limit/16)
	stream := AppendEvent(nil, Event{Data: data})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, _ := readAll(bytes.NewReader(stream), limit)
	runtime.ReadMemStats(&after)
	if len(got) != 1 || !bytes.Equal(got[0].Data, data) {
		t.Error("an event at the limit did not arrive whole")
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > limit*9/4 {
		t.Errorf("allocated %d bytes for an event of %d", used, limit)
	}
	for _, src := range []io.Reader{bytes.NewReader(stream), io.MultiReader(strings.NewReader("data: "), endless('x'))} {
		_, err := readAll(src, limit-1)
		if over, ok := errors.AsType[*mcp.LimitError](err); !ok || over.Max != limit-1 {
			t.Errorf("over the limit: %v", err)
		}
	}
	comment := io.MultiReader(strings.NewReader(":"), io.LimitReader(endless('x'), limit), strings.NewReader("\ndata: a\n\n"))
	if got, _ := readAll(comment, 10); len(got) != 1 {
		t.Error("a long comment counted against the limit")
	}
}

func TestAppendEventKeepsValuesInTheirFields(t *testing.T) {
	got := AppendEvent(nil, Event{Type: "a\ndata: x", ID: "1\r\n", Retry: time.Second, Data: []byte("b\r\n\nid: 9")})
	if want := "event: adata: x\nid: 1\nretry: 1000\ndata: b\ndata: \ndata: id: 9\n\n"; string(got) != want {
		t.Errorf("got %q", got)
	}
}

var lineBreak = regexp.MustCompile("\r\n|\r|\n")

// reference is the grammar at its plainest, over a whole stream.
func reference(stream string) (events []Event) {
	lines := lineBreak.Split(strings.TrimPrefix(stream, "\ufeff"), -1)
	var event Event
	var data []string
	for _, line := range lines[:max(len(lines)-1, 0)] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		ms, err := strconv.ParseUint(value, 10, 32)
		switch {
		case line == "":
			if event.Data = []byte(strings.Join(data, "\n")); len(bytes.TrimSpace(event.Data)) > 0 {
				events = append(events, event)
			}
			event.Type, data = "", nil
		case name == "data":
			data = append(data, value)
		case len(line) > fieldBytes:
		case name == "event":
			event.Type = value
		case name == "id" && !strings.Contains(value, "\x00"):
			event.ID = value
		case name == "retry" && err == nil:
			event.Retry = time.Duration(ms) * time.Millisecond
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	for _, test := range grammar {
		f.Add(test.stream, uint16(len(test.stream)/2))
	}
	f.Fuzz(func(t *testing.T, stream string, cut uint16) {
		at := min(int(cut), len(stream))
		got, err := readAll(io.MultiReader(strings.NewReader(stream[:at]), strings.NewReader(stream[at:])), len(stream))
		if diff := cmp.Diff(reference(stream), got); diff != "" || !errors.Is(err, io.EOF) {
			t.Fatalf("ended with %v; %s", err, diff)
		}
		for _, event := range got {
			again, _ := readAll(bytes.NewReader(AppendEvent(nil, event)), len(stream))
			if diff := cmp.Diff([]Event{event}, again); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}
