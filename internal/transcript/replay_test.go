package transcript

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func against(t *testing.T, transcript *Transcript, opts ReplayOptions, server func(io.Reader, io.Writer)) Report {
	serverIn, out := io.Pipe()
	in, serverOut := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer serverOut.Close()
		server(serverIn, serverOut)
	}()
	report, err := transcript.Replay(t.Context(), in, out, opts)
	if err != nil {
		t.Error(err)
	}
	out.Close()
	in.Close()
	<-done
	return report
}

// scripted is a peer that expects each line that starts with hear, and says the others.
func scripted(t *testing.T, hear byte, lines []string) func(io.Reader, io.Writer) {
	return func(in io.Reader, out io.Writer) {
		heard := bufio.NewScanner(in)
		for _, line := range lines {
			if line[0] != hear {
				fmt.Fprintln(out, line[1:])
			} else if heard.Scan(); !strings.Contains(heard.Text(), line[1:]) {
				t.Errorf("heard %s, want %s", heard.Text(), line[1:])
			}
		}
	}
}

func TestReplay(t *testing.T) {
	for name, c := range map[string]struct{ recorded, live, differences string }{
		"answers in another order": {
			`>{"id":1,"method":"a"} >{"id":"1","method":"b"} <{"id":1,"result":1} <{"id":"1","result":2} >{"id":1,"method":"c"} <{"id":1,"result":3}`,
			`>"a" >"b" <{"id":"1","result":2} <noise <{"method":"n"} <{"id":1,"result":1.0} >"c" <{"id":1,"result":3}`, "",
		},
		"swapped answers": {
			`>{"id":1,"method":"a"} >{"id":2,"method":"b"} <{"id":1,"result":1} <{"id":2,"result":2}`,
			`>"a" >"b" <{"id":2,"result":1} <{"id":1,"result":2}`, "line 4: a: result: want 1, got 2;line 5: b: result: want 2, got 1",
		},
		"requests with other ids, one at a time, in another order": {
			`>{"id":1,"method":"a"} <{"id":1,"method":"q","params":{"n":1}} >{"id":1,"result":"one"} <{"id":2,"method":"q","params":{"n":2}} >{"id":2,"result":"two"} <{"id":1,"result":{}}`,
			`>"a" <{"id":"p","method":"ping"} >"id":"p","result":{} <{"id":"x","method":"q","params":{"n":2}} >{"id":"x","result":"two"} ` +
				`<{"id":"y","method":"q","params":{"n":1}} >{"id":"y","result":"one"} <{"id":1,"result":{}}`, "",
		},
		"a request too many, and an answer twice": {
			`>{"id":1,"method":"a"} >{"id":2,"method":"b"} <{"id":1,"result":1} <{"id":2,"result":2}`,
			`>"a" >"b" <{"id":0,"method":"q"} >-32601 <{"id":1,"result":1} <{"id":1,"result":1} <{"id":2,"result":2}`,
			`q: want no such message, got {"id":0,"method":"q"};want no such message, got {"id":1,"result":1}`,
		},
		"a request too few": {
			`>{"id":1,"method":"a"} <{"id":1,"method":"q"} >{"id":1,"result":1} <{"id":1,"result":1}`,
			`>"a" <{"id":1,"result":1}`, "line 3: q: want this request from the server, got the end of the server's output",
		},
		"a cursor that looks like an argument": {
			`>{"id":1,"method":"a"} <{"id":1,"result":{"nextCursor":"2"}} >{"id":2,"method":"a","params":{"cursor":"2","n":"2"}} <{"id":2,"result":{}}`,
			`>"a" <{"id":1,"result":{"nextCursor":"b"}} >{"cursor":"b","n":"2"} <{"id":2,"result":{"nextCursor":"c"}}`,
			`line 5: a: result.nextCursor: want nothing, got "c"`,
		},
		"a task that takes longer, and one that is quicker": {
			`>{"id":1,"method":"a"} <{"id":1,"result":{"taskId":"old","status":"working"}} >{"id":2,"method":"tasks/get","params":{"taskId":"old"}} <{"id":2,"result":{"taskId":"old","status":"completed","result":1}} ` +
				`>{"id":3,"method":"tasks/get"} <{"id":3,"result":{"taskId":"t","status":"working"}}`,
			`>"a" <{"id":1,"result":{"taskId":"new","status":"working"}} >"new" <{"id":2,"result":{"taskId":"new","status":"working"}} >"new" ` +
				`<{"id":"replay-poll-1","result":{"taskId":"new","status":"completed","result":2}} >"id":3 <{"id":3,"result":{"taskId":"t","status":"completed"}}`,
			"line 5: tasks/get: result.result: want 1, got 2",
		},
		"a batch, garbage, and an answer that crossed its cancellation": {
			`>[{"id":1,"method":"a"},{"id":2,"method":"b"}] >{"method":"notifications/cancelled","params":{"requestId":2}} <[{"id":1,"result":1},{"id":2,"result":2}] >oops <{"id":null,"error":{"code":-32700}}`,
			`>[{"id":1,"method":"a"},{"id":2,"method":"b"}] >cancelled <[{"id":1,"result":1}] >oops <{"id":null,"error":{"code":-32600}}`,
			"line 6: error.code: want -32700, got -32600",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, transcript := recorded(t, RecordOptions{}, strings.Fields(c.recorded)...)
				var got []string
				for _, d := range against(t, transcript, ReplayOptions{}, scripted(t, '>', strings.Fields(c.live))).Differences {
					got = append(got, d.String())
				}
				if strings.Join(got, ";") != c.differences {
					t.Errorf("got %q\nwant %q", got, c.differences)
				}
			})
		})
	}
}

func TestReplayKeepsPace(t *testing.T) {
	transcript, err := Read(strings.NewReader(head + `{"ms":4000,"from":"server","message":{"method":"n"}}` + "\n" +
		`{"ms":5000,"from":"client","message":{"id":1,"method":"a"}}` + "\n" + `{"ms":9000,"from":"server","message":{"id":1,"result":1}}`))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		against(t, transcript, ReplayOptions{Pace: true}, scripted(t, '>', []string{`>"a"`, `<{"id":1,"result":1}`}))
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("it took %v of fake time", took)
		}
	})
}

func TestMasks(t *testing.T) {
	c := newComparer(Masks{Paths: []string{"at", "rows.*.id", "a.b/c"}, Texts: []*regexp.Regexp{regexp.MustCompile(`\d+ ms`)}})
	for _, test := range []struct{ want, got, path string }{
		{`{"a":1,"b":"\u0078"}`, `{"b":"x","a":1e0}`, ""},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, "n"},
		{`{"n":null}`, `{}`, "n"},
		{`{"n":[1]}`, `{"n":[1,2]}`, "n.1"},
		{`{"x":{"at":1},"a.b/c":1}`, `{"x":{},"a.b/c":2}`, ""},
		{`{"format":1}`, `{"format":2}`, "format"},
		{`{"rows":[{"id":1,"n":1}]}`, `{"rows":[{"id":2,"n":2}]}`, "rows.0.n"},
		{`{"t":"{\"at\":1,\"n\":1}"}`, `{"t":"{\"n\":2,\"at\":2}"}`, "t.n"},
		{`{"t":"took 5 ms"}`, `{"t":"took 17 ms"}`, ""},
		{`{"t":"took 5 ms"}`, `{"t":"lost 5 ms"}`, "t"},
		{`{"t":"a [redacted] b","n":"[redacted]"}`, `{"t":"a secret b","n":7}`, ""},
		{`{"t":"a [redacted] b"}`, `{"t":"a secret c"}`, "t"},
		{`{"result":{"structuredContent":{"taskId":"a"}}}`, `{"result":{"structuredContent":{"taskId":"b"}}}`, "result.structuredContent.taskId"},
	} {
		var paths []string
		for _, d := range c.diff("", []byte(test.want), []byte(test.got)) {
			paths = append(paths, d.Path)
		}
		if strings.Join(paths, " ") != test.path {
			t.Errorf("%s against %s differs at %q, want %q", test.want, test.got, paths, test.path)
		}
	}
}

func TestServe(t *testing.T) {
	const fanOut = `>{"id":1,"method":"a"} >{"id":2,"method":"b"} <{"id":8,"method":"q"} <{"id":2,"result":"B"} >{"id":8,"result":"yes"} <{"id":1,"result":"A"}`
	const sub = `"_meta":{"io.modelcontextprotocol/subscriptionId":`
	for name, c := range map[string]struct{ recorded, live string }{
		"calls in another order": {fanOut, `>{"id":"x","method":"b"} <{"id":"x","result":"B"} >{"id":"y","method":"a"} <{"id":1,"method":"q"} >{"id":1,"result":"yes"} <{"id":"y","result":"A"}`},
		"another answer":         {fanOut, `>{"id":5,"method":"a"} <"q" >{"id":1,"result":"no"} <"id":5,"error"`},
		"an unknown method":      {fanOut, `>{"id":5,"method":"c"} <-32601 >{"id":6,"method":"ping"} <"result":{}`},
		"state that is not sent back": {
			`>{"id":1,"method":"a","params":{"requestState":"s"}} <{"id":1,"result":1}`,
			`>{"id":1,"method":"a","params":{"requestState":"t"}} <params.requestState`,
		},
		"a change on a subscription": {
			`>{"id":1,"method":"subscriptions/listen"} <{"method":"notifications/subscriptions/acknowledged","params":{` + sub + `1}}} ` +
				`>{"id":2,"method":"a"} <{"id":2,"result":1} <{"method":"changed","params":{` + sub + `1}}}`,
			`>{"id":7,"method":"subscriptions/listen"} <` + sub + `7} >{"id":8,"method":"a"} <"result":1 <"changed","params":{` + sub + `7}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, transcript := recorded(t, RecordOptions{}, strings.Fields(c.recorded)...)
				serverIn, out := io.Pipe()
				in, serverOut := io.Pipe()
				go func() {
					defer out.Close()
					scripted(t, '<', strings.Fields(c.live))(in, out)
				}()
				if err := transcript.Serve(t.Context(), serverIn, serverOut, Masks{}); err != nil {
					t.Error(err)
				}
			})
		})
	}
}
