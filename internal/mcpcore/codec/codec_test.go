package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/mcp"
)

func seed(f *testing.F) {
	for _, s := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"a/b","params":{"x":[1,2.5e-3,true,null]}}`,
		` { "result" : { } , "\u0069d" : "a\"\\" } `, `{"id":-0,"error":{"code":1}}`, `{"id":1,"id":2,"result":1}`,
		`[{"method":"m"}]`, `"\ud83d\ude00 \ud83d \n"`, "\"\xff\"", `{"a":01}`, `{"a":1,}`, `1.`, `-`, "\"\x01\"",
		`{"content":[{"type":"text","text":"a\tb"},{"type":"image","data":"AA==","mimeType":"i"},{"type":"x","text":1}],"isError":false,"_meta":{"k":1},"resultType":"complete","structuredContent":{}}`,
		`{"name":"t","title":"T","description":"d","inputSchema":{"type":"object"},"outputSchema":null,"annotations":{"readOnlyHint":true,"title":"x"}}`,
		`{"name":"t","annotations":{"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}}`,
	} {
		f.Add([]byte(s))
	}
}

// FuzzEnvelope compares the scanner and the walkers with encoding/json.
func FuzzEnvelope(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		valid := json.Valid(data)
		if err := Valid(data, deepest); (err == nil) != valid {
			t.Fatalf("Valid: %v, but encoding/json says %v", err, valid)
		}
		env, err := Parse(data, deepest)
		if len(data) > 0 {
			Salvage(data, data)
		}
		if !valid {
			if err == nil {
				t.Fatal("parsed invalid JSON")
			}
			return
		}
		var elements []json.RawMessage
		if json.Unmarshal(data, &elements) == nil {
			got := elements[:0:0]
			for value := range Elements(data) {
				got = append(got, value)
			}
			if diff := cmp.Diff(elements, got); diff != "" {
				t.Fatal(diff)
			}
		}
		var members map[string]json.RawMessage
		if json.Unmarshal(data, &members) != nil || members == nil {
			if !errors.Is(err, ErrNotMessage) {
				t.Fatalf("got %v for what is not an object", err)
			}
			return
		}
		got := map[string]json.RawMessage{}
		for name, value := range Members(data) {
			got[validUTF8(string(name))] = value
		}
		if diff := cmp.Diff(members, got); diff != "" {
			t.Fatal(diff)
		}
		for name, value := range map[string][]byte{"id": env.ID, "params": env.Params, "result": env.Result, "error": env.Error} {
			if err == nil && !bytes.Equal(value, members[name]) && (value != nil || !IsNull(members[name])) {
				t.Fatalf("%s is %s, want %s", name, value, members[name])
			}
		}
		if err == nil && validUTF8(string(env.Method)) != Unquote(members["method"]) {
			t.Fatalf("method is %q, want %s", env.Method, members["method"])
		}
	})
}

// FuzzString compares quoting and unquoting with encoding/json.
func FuzzString(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var back string
		quoted := AppendString(nil, string(data))
		if err := json.Unmarshal(quoted, &back); err != nil || back != string([]rune(string(data))) {
			t.Fatalf("%q became %s: %v", data, quoted, err)
		}
		if data = bytes.TrimSpace(data); IsString(data) && json.Unmarshal(data, &back) == nil && Unquote(data) != back {
			t.Fatalf("Unquote gives %q, want %q", Unquote(data), back)
		}
	})
}

// FuzzResult compares the hot decoders and encoders with the general ones.
func FuzzResult(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		if Valid(data, DefaultMaxDepth) != nil || !IsObject(data) {
			return
		}
		agree(t, data, DecodeTool)
		r := agree(t, data, DecodeCallResult)
		fast, fastErr := AppendContent(nil, r.Content)
		general, err := Marshal(r.Content)
		if (err == nil) != (fastErr == nil) {
			t.Fatalf("encoding: %v, but in general %v", fastErr, err)
		}
		var a, b any
		if err == nil && json.Unmarshal(general, &b) == nil && (json.Unmarshal(fast, &a) != nil || !cmp.Equal(a, b)) {
			t.Fatalf("encoded as %s, want %s", fast, general)
		}
	})
}

func agree[T any](t *testing.T, data []byte, decode func([]byte, *T) error) T {
	var fast, general T
	fastErr, err := decode(data, &fast), Unmarshal(data, &general)
	if diff := cmp.Diff(general, fast); (err == nil) != (fastErr == nil) || err == nil && diff != "" {
		t.Fatalf("%v, but in general %v\n%s", fastErr, err, diff)
	}
	return fast
}

func TestParseRefuses(t *testing.T) {
	for _, data := range []string{
		`{"id":1,"id":2,"result":{}}`, `{"id":1,"\u0069d":2,"result":{}}`, `{"method":"a","method":"b"}`,
		`{"method":"a","params":{},"params":{}}`, `{"id":1,"result":{},"error":{}}`, `{"id":{},"method":"a"}`,
		`{"id":1,"method":7}`, `{"id":1,"method":"a","result":{}}`, `{}`, `7`,
	} {
		if _, err := Parse([]byte(data), 10); !errors.Is(err, ErrNotMessage) {
			t.Errorf("%s: got %v", data, err)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	nested := func(n int) []byte {
		return []byte(`{"id":7,"result":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + `}`)
	}
	if _, err := Parse(nested(DefaultMaxDepth), DefaultMaxDepth); err != nil {
		t.Error(err)
	}
	for _, n := range []int{DefaultMaxDepth + 1, 5_000_000} {
		env, err := Parse(nested(n), DefaultMaxDepth)
		if _, ok := errors.AsType[*mcp.LimitError](err); !ok || string(env.ID) != "7" {
			t.Errorf("%d levels: id %s, error %v", n, env.ID, err)
		}
	}
}

func TestSalvage(t *testing.T) {
	for _, test := range []struct {
		head, tail, id string
		request        bool
	}{
		{`{"jsonrpc":"2.0","id":12,"result":{"a`, `x"}}`, "12", false},
		{`{"result":{"id":3,"a`, `x"},"jsonrpc":"2.0","id":"k"}`, `"k"`, false},
		{`{"result":{"a`, `x","id":3}}`, "", false},
		{`{"id":12`, ``, "", false},
		{`{"method":"m","id":5,"params":{`, ``, "5", true},
	} {
		if id, request := Salvage([]byte(test.head), []byte(test.tail)); string(id) != test.id || request != test.request {
			t.Errorf("%+v: got %s, %v", test, id, request)
		}
	}
}

func TestArguments(t *testing.T) {
	type tagged struct {
		N    int           `json:"n,omitempty"`
		Wait time.Duration `json:"wait"`
		List []int         `json:"list"`
	}
	for _, test := range []struct {
		args any
		want string
	}{
		{nil, `{}`}, {(*tagged)(nil), `{}`}, {map[string]int(nil), `{}`}, {json.RawMessage(" "), `{}`},
		{tagged{Wait: 5}, `{"wait":5,"list":[]}`}, {`{"n":9007199254740993}`, `{"n":9007199254740993}`},
		{[]int{1}, ""}, {`{"a":`, ""}, {make(chan int), ""},
	} {
		if got, err := Arguments(test.args, 10); string(got) != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%#v: got %s, %v", test.args, got, err)
		}
	}
	if got := AppendRaw(nil, []byte("{\r\n\"a\":\"\xff\"}")); string(got) != "{  \"a\":\"\ufffd\"}" {
		t.Errorf("AppendRaw: got %q", got)
	}
}
