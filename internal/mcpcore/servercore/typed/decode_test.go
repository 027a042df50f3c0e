package typed

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

type shouted string

func (s *shouted) UnmarshalText(text []byte) error {
	*s = shouted(strings.ToUpper(string(text)))
	return nil
}

type flat struct {
	Text  string        `json:"s"`
	Small int8          `json:"i,omitempty"`
	Real  float64       `json:"f,omitzero"`
	Loud  shouted       `json:"l"`
	Wait  time.Duration `json:"d"`
	List  []string      `json:"a"`
	Flag  bool
}

type quoted struct {
	Small int8 `json:"i,string"`
}

func agree[T any](t *testing.T, object []byte) {
	var fast, general T
	fastErr, generalErr := Decoder[T]()(object, &fast), Decode(object, &general)
	if fmt.Sprint(fastErr) != fmt.Sprint(generalErr) || fastErr == nil && !reflect.DeepEqual(fast, general) {
		t.Fatalf("%s: got %+v and %v, want %+v and %v", object, fast, fastErr, general, generalErr)
	}
}

// FuzzDecoder holds the fast path to the general one.
func FuzzDecoder(f *testing.F) {
	if plainFields(reflect.TypeFor[flat]()) == nil {
		f.Fatal("the fast path does not take the type that is to test it")
	}
	for _, seed := range []string{
		`{"s":"a\n\ud800\u00e9","i":-128,"f":1e3,"Flag":true}`, "{\"s\":\"\xff\xc3\"}", `{"\u0073":"a","s":"b"}`, `{"s":"a","s":null}`,
		`{"i":128}`, `{"i":1.0}`, `{"i":"1"}`, `{"i":-0,"f":-0}`, `{"f":1e999}`, `{"l":"a","d":5}`, `{"a":["x"],"flag":true}`, `{}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, object []byte) {
		if codec.Valid(object, 64) == nil && codec.IsObject(object) {
			agree[flat](t, object)
			agree[quoted](t, object)
		}
	})
}

func TestWholeNumbersStayExact(t *testing.T) {
	for number, want := range map[string]string{
		"9007199254740993.0": "9007199254740993", "-9.007199254740993E+15": "-9007199254740993", "1e18": "1000000000000000000",
		"92233720368547758070e-1": "9223372036854775807", "0.05e2": "5", "-0.0": "0", "0e999999": "0",
		"9007199254740993.5": "", "1.00000000000000000001": "", "1e19": "", "1e999999999": "", "1e-400": "",
	} {
		var got struct {
			Text string
			N    []int64
		}
		err := Decode([]byte(`{"Text":"1.0", "N":[ 1.0,`+number+` ]}`), &got)
		if (err != nil) != (want == "") || err == nil && fmt.Sprint(got) != "{1.0 [1 "+want+"]}" {
			t.Errorf("%s gave %v, %v", number, got, err)
		}
	}
}

func TestAWrongTimeIsExplainedWithAnExample(t *testing.T) {
	var v struct{ At *time.Time }
	if err := Decode([]byte(`{"At":"2026-03-01"}`), &v); !strings.Contains(fmt.Sprint(err), "/At: write an RFC 3339 time") {
		t.Errorf("got %v", err)
	}
}
