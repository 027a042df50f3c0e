package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/patchbay/patchbay/bench/internal/system"
)

// bare is the floor: the text alone, with no protocol, over a pipe or net/http.
// On the pipe both ends know its length, so not even framing is paid for.
type bare struct{}

func (bare) serveStdio(_ context.Context, j job) error {
	request, reply := make([]byte, max(j.Work.Send, 1)), []byte(j.text)
	if j.Work.Receive == 0 {
		reply = request
	}
	in := system.PollableStdin()
	for {
		if _, err := io.ReadFull(in, request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := os.Stdout.Write(reply); err != nil {
			return err
		}
	}
}

func (bare) handler(job) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a failure shows in the client
		_, _ = w.Write(body)
	}), nil
}

func (bare) connect(_ context.Context, _ job, url string) (caller, error) {
	c := &bareCaller{url: url, client: pooledClient(), stop: func() error { return nil }}
	var err error
	if url == "" {
		c.in, c.out, c.stop, err = startServer()
	}
	return c, err
}

type bareCaller struct {
	url    string
	client *http.Client

	in   io.Writer
	out  *bufio.Reader
	buf  []byte
	stop func() error
}

func (c *bareCaller) Close() error { return c.stop() }

func (c *bareCaller) exchange(request string, size int) (string, error) {
	if _, err := io.WriteString(c.in, request); err != nil {
		return "", err
	}
	if len(c.buf) != size {
		c.buf = make([]byte, size)
	}
	_, err := io.ReadFull(c.out, c.buf)
	return string(c.buf), err
}

func (c *bareCaller) echo(ctx context.Context, text string) (string, error) {
	if c.url == "" {
		return c.exchange(text, len(text))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(text))
	if err != nil {
		return "", err
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (c *bareCaller) fetch(_ context.Context, size int) (string, error) { return c.exchange("?", size) }

func (*bareCaller) orders(context.Context) (int, error) { return 0, errors.ErrUnsupported }

func (*bareCaller) list(context.Context) (int, error) { return 0, errors.ErrUnsupported }
