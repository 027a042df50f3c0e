package transcript

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	keptFile = "../../testdata/transcripts/format-v1.jsonl"
	head     = `{"format":"patchbay-transcript","version":1}` + "\n"
)

// recorded records lines, each of which starts with > for the client or < for the
// server, in pieces of a few bytes.
func recorded(t *testing.T, opts RecordOptions, lines ...string) (string, *Transcript) {
	t.Helper()
	var file bytes.Buffer
	r, err := NewRecorder(&file, opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		for piece := range slices.Chunk([]byte(line[1:]+"\n"), 7) {
			r.Record(map[byte]Side{'>': Client, '<': Server}[line[0]], piece)
		}
	}
	if err := r.Close(Closed, 0); err != nil {
		t.Fatal(err)
	}
	transcript, err := Read(bytes.NewReader(file.Bytes()))
	if err != nil {
		t.Fatalf("%v in\n%s", err, &file)
	}
	return file.String(), transcript
}

func TestReadKeptFormat(t *testing.T) {
	transcript, err := ReadFile(keptFile)
	if err != nil || len(transcript.messages) != 15 || transcript.Ending != Exited {
		t.Fatalf("%+v, %v", transcript, err)
	}
}

func TestReadReportsDamage(t *testing.T) {
	for _, content := range []string{
		"", "notes", `{"version":1}`, `{"format":"patchbay-transcript"}`, `{"from":"client","text":""}`,
		head + `{"from":"client","message":{"id"`, head + `{"from":"client"}`, head + `{"from":"nobody","text":""}`,
		head + `{"from":"client","text":"","message":{}}`, head + `{"from":"client","base64":"?"}`, head + `{"end":"soon"}`,
		head + `{"end":"full"}` + "\n" + `{"from":"client","text":""}`, head + head,
	} {
		if _, err := Read(strings.NewReader(content)); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%q: %v", content, err)
		}
	}
	if _, err := Read(strings.NewReader(`{"format":"patchbay-transcript","version":2,"redacted":["all"]}`)); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("a newer one: %v", err)
	}
}

func TestRecorderLimits(t *testing.T) {
	line := `>{"id":1,"method":"` + strings.Repeat("m", 400) + `"}`
	for limit, want := range map[int]string{len(line) - 1: `"message":`, len(line) - 2: `"cut":{"bytes":420,"id":1,"request":true}`} {
		if file, _ := recorded(t, RecordOptions{MessageBytes: limit}, line); !strings.Contains(file, want) {
			t.Errorf("with a limit of %d: %s", limit, file)
		}
	}
	var stops []error
	file, transcript := recorded(t, RecordOptions{FileBytes: 1100, OnStop: func(err error) { stops = append(stops, err) }}, line, line, line, line, ">{}")
	if _, named := errors.AsType[*mcp.LimitError](errors.Join(stops...)); !named || len(stops) != 1 || len(file) > 1100 || transcript.Ending != Full || len(transcript.messages) != 2 {
		t.Errorf("%v, with %d bytes and %+v", stops, len(file), transcript)
	}
}

func TestRedaction(t *testing.T) {
	redactor := NewRedactor([]string{"ssn"}, []*regexp.Regexp{regexp.MustCompile(`sk-\w+`)}, []string{"CRM_TOKEN=hush-env", "PWD=/home/ann"})
	file, _ := recorded(t, RecordOptions{Redactor: redactor},
		`>{"id":1,"method":"tools/call","params":{"arguments":{"note":"is hush-pw","Pass\u0077ord":"hush-pw","pin":8675309,"userSSN":["hush"],`+
			`"headers":[{"name":"X-Api-Key","value":"hush"},{"key":"Cookie","value":"hush"}],"body":"{\"secret\":\"hush\"}","path":"/home/ann"},"_meta":{"progressToken":7}}}`,
		`<{"id":1,"result":{"text":"hush-pw, hush-env and sk-hush","maxTokens":9,"inputSchema":{"properties":{"password":{"type":"string"}}},`+
			`"inputRequests":{"password":{"method":"elicitation/create"}}}}`,
		"<password=hush", `<{"token":"hush"`, "<{\"token\":\"hush\xff\"}", `>[{"params":{"apiKey":"hush"}}]`)
	if strings.Contains(file, "hush") || strings.Contains(file, "8675309") || strings.Contains(file, "base64") {
		t.Errorf("a secret is left in\n%s", file)
	}
	for _, kept := range []string{`"redacted":true`, `"progressToken":7`, `"maxTokens":9`, `{"type":"string"}`, "elicitation/create", "/home/ann", "X-Api-Key"} {
		if !strings.Contains(file, kept) {
			t.Errorf("%s is gone from\n%s", kept, file)
		}
	}
}

// FuzzRead also plays whatever can be read, each side against the other.
func FuzzRead(f *testing.F) {
	kept, err := os.ReadFile(keptFile)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(kept)
	f.Add([]byte(head + `{"from":"server","message":{"id":0,"method":"roots/list"}}` + "\n" + `{"from":"client","cut":{"id":0}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		transcript, err := Read(bytes.NewReader(data))
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		synctest.Test(t, func(t *testing.T) {
			against(t, transcript, ReplayOptions{}, func(in io.Reader, out io.Writer) { _ = transcript.Serve(t.Context(), in, out, Masks{}) })
		})
	})
}

// FuzzRecord checks that whatever goes by, the file can be read.
func FuzzRecord(f *testing.F) {
	f.Add(`{"id":1,"params":{"token":"abcdefg","a":"[\"abcdefg\"]"}}`+"\n\xff\n\n[]", true)
	f.Add(`{"id":"`+strings.Repeat("a", 99)+`"}`+"\r\nnull", false)
	f.Fuzz(func(t *testing.T, text string, redact bool) {
		opts := RecordOptions{MessageBytes: 80}
		if redact {
			opts.Redactor = NewRedactor(nil, nil, nil)
		}
		recorded(t, opts, ">"+text, "<"+text)
	})
}

func TestRedactionKeepsInProportion(t *testing.T) {
	quote, params := strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`), `{"password":"s3cret"}`
	for range 40 {
		params = `{"a":"` + quote.Replace(params) + `"}`
	}
	for _, params := range []string{params, strings.Repeat("[", 500) + `{"password":"s3cret"}` + strings.Repeat("]", 500)} {
		if got := NewRedactor(nil, nil, nil).redact([]byte(`{"params":` + params + `}`)); len(got) > 200 || bytes.Contains(got, []byte("s3cret")) {
			t.Errorf("got %.200s", got)
		}
	}
}
