package kept

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/store"
)

func TestSearch(t *testing.T) {
	filler := strings.Repeat(`{"id":1,"name":"a } \" b","tags":{"k":"v"}},`, 200)
	const row = `{"id":77,"name":"M\u00fcller \u0026 Co","tags":{"k":"a\/b"}}`
	line := `[` + filler + row + `,` + filler + `{}]`
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, []byte(line), "", " "); err != nil {
		t.Fatal(err)
	}
	log := strings.Repeat("GET \"/ ok\n", 500) + "ERROR disk (sda) full\n" + strings.Repeat("GET / ok\n", 500)
	for _, c := range []struct{ text, query, want string }{
		{line, `"id": 77`, "] " + row}, {line, "MÜLLER & co", "] " + row}, {line, "a/b", "] " + row}, {line, "77 müller", "] " + row},
		{pretty.String(), `"k":"a/b"`, "{\n  \"id\": 77,\n  \"name\": \"M\\u00fcller \\u0026 Co\",\n  \"tags\": {\n   \"k\": \"a\\/b\"\n  }\n },"},
		{log, "(sda)", "[offset 5000] ERROR disk (sda) full"}, {log, "full error", "] ERROR disk (sda) full"},
		{log, ".*", "other words."}, {log, "disk ok", "other words."}, {log, "GET", ".]"},
	} {
		if got, err := (Results{ShownBytes: 64 << 10}).search(c.text, 0, c.query); err != nil || !strings.HasSuffix(got, c.want) || len(got) > 9<<10 {
			t.Errorf("%s gave %.300s, %v", c.query, got, err)
		}
	}
}

func TestPagesMakeUpTheWhole(t *testing.T) {
	text, got := strings.Repeat("日本語 ", 1000), ""
	for len(got) < len(text) {
		page, _ := Results{}.read(text, len(got), "")
		page, mark, _ := strings.Cut(page, "\n")
		if got += page; page != strings.ToValidUTF8(page, "") || (mark == "[the end]") != (got == text) {
			t.Fatalf("got %q and %q", page, mark)
		}
	}
}

func FuzzSearchAndShape(f *testing.F) {
	f.Add(`[{"a":"\\"},{"b":{"c":"é"}}]`, "é c", uint(3))
	f.Add("}{\"\n{{\\", "\xff", uint(0))
	f.Fuzz(func(t *testing.T, text, query string, offset uint) {
		if len(query) > 200 {
			return
		}
		got, _ := Results{}.search(text, int(offset%uint(len(text)+1)), query)
		if len(got) > 600 || len(shape(text, 100)) > 200 {
			t.Errorf("got %q", got)
		}
	})
}

func TestRecentForgetsTheOldest(t *testing.T) {
	r := &Recent{MaxBytes: 4}
	for _, c := range []struct{ text, left string }{{"a", "a"}, {"bbb", "abbb"}, {"c", "bbbc"}, {"dddddddd", "dddddddd"}} {
		_ = r.Put(t.Context(), c.text[:1], c.text)
		left := ""
		for _, name := range "abcd" {
			text, _ := r.Get(t.Context(), string(name))
			left += text
		}
		if left != c.left {
			t.Errorf("after %s it holds %s", c.text, left)
		}
	}
}

func TestStoredFormat(t *testing.T) {
	v1, err := os.ReadFile("testdata/result-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	shelf := Stored{Store: store.NewMemory(), Prefix: "p/"}
	for value, want := range map[string]error{string(v1): nil, "patchbay-result 2\n": store.ErrNewerFormat, "": store.ErrDamaged} {
		_, _ = shelf.Store.Put(t.Context(), "p/n", []byte(value), store.PutOptions{})
		if text, err := shelf.Get(t.Context(), "n"); !errors.Is(err, want) || err == nil && text != "one\ntwo\n" {
			t.Errorf("%q gave %q, %v", value, text, err)
		}
	}
}
