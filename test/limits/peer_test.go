package limits

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
)

// peerVariable makes the test binary the process at the other end.
const peerVariable = "LIMITTEST_PEER"

// filler stands for so many bytes of text, which a peer writes in its place
// without ever holding them.
func filler(size int) string { return fmt.Sprintf("~%d~", size) }

var fillers = regexp.MustCompile(`~(\d+)~`)

type filling struct{ io.Writer }

func (f filling) Write(p []byte) (int, error) {
	at := fillers.FindSubmatchIndex(p)
	if at == nil {
		return f.Writer.Write(p)
	}
	_, err := f.Writer.Write(p[:at[0]])
	chunk := bytes.Repeat([]byte("x"), mib)
	for left := must(strconv.Atoi(string(p[at[2]:at[3]]))); left > 0 && err == nil; left -= len(chunk) {
		_, err = f.Writer.Write(chunk[:min(left, len(chunk))])
	}
	if err == nil {
		_, err = f.Write(p[at[1]:])
	}
	return len(p), err
}

// fillingResponse declares the length of a body only if it is told one.
type fillingResponse struct {
	http.ResponseWriter
	declare bool
	status  int
}

func (w *fillingResponse) WriteHeader(status int) {
	if w.Header().Get("Content-Type") != "application/json" {
		w.ResponseWriter.WriteHeader(status)
	} else {
		w.status = status
	}
}

func (w *fillingResponse) Write(p []byte) (int, error) {
	if at := fillers.FindSubmatch(p); at != nil && w.declare {
		w.Header().Set("Content-Length", strconv.Itoa(len(p)-len(at[0])+must(strconv.Atoi(string(at[1])))))
	} else {
		w.Header().Del("Content-Length")
	}
	if w.status != 0 {
		w.ResponseWriter.WriteHeader(w.status)
		w.status = 0
	}
	return filling{w.ResponseWriter}.Write(p)
}

func (w *fillingResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// order says what a peer's tool is to send.
type order struct {
	Size   int    `json:"size"`
	Line   string `json:"line,omitempty"`   // on stdio: a format for the id and the text
	Stream bool   `json:"stream,omitempty"` // on HTTP: in an event stream
}

func runPeer(role string, args []string) error {
	switch role {
	case "stdio server":
		srv := &mcptest.Server{Tools: map[string]mcptest.Script{"t": func(_ context.Context, x *mcptest.Exchange) any {
			x.Send(fmt.Sprintf(must(strconv.Unquote(string(x.Param("arguments", "line")))), x.ID, "~"+string(x.Param("arguments", "size"))+"~"))
			return nil
		}}}
		return srv.Serve(context.Background(), os.Stdin, filling{os.Stdout})
	case "http server":
		return serveHTTP()
	case "stdio client":
		for _, line := range args {
			must(fmt.Fprintln(filling{os.Stdout}, line))
		}
		return nil
	}
	return post(args[0], args[1], args[2] == "true")
}

// serveHTTP prints its URL, and serves until its input ends.
func serveHTTP() error {
	srv := server.New(server.Options{})
	check(server.AddTool(srv, mcp.Tool{Name: "t"}, func(_ context.Context, req *server.Request, in order) (string, error) {
		if in.Stream {
			req.Progress(mcp.Progress{Progress: 1})
		}
		return filler(in.Size), nil
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		check(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			srv.Handler().ServeHTTP(&fillingResponse{ResponseWriter: w, declare: r.URL.Path == "/declared"}, r)
		})))
	}()
	fmt.Println("http://" + listener.Addr().String())
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// post sends a request with one filler, and prints the reply. It speaks HTTP by
// hand, so as to go on sending whatever the server says, and still read that.
func post(address, body string, declare bool) error {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	at := fillers.FindStringSubmatch(body)
	length := len(body) - len(at[0]) + must(strconv.Atoi(at[1]))
	framing := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", length, body)
	if declare {
		framing = fmt.Sprintf("Content-Length: %d\r\n\r\n%s", length, body)
	}
	go fmt.Fprint(filling{conn}, "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: "+stateless+"\r\nMcp-Method: tools/call\r\nMcp-Name: t\r\n"+framing)
	_, _ = io.Copy(os.Stdout, conn) // a refusal may end in a reset
	return nil
}
