// Package coding undoes the compression of HTTP replies. Patchbay asks for none,
// since compressing middleware tends to hold events back, but some servers and
// proxies compress unasked.
package coding

import (
	"bufio"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// An Error says that a body is in a coding that cannot be read.
type Error struct {
	Coding string
	Err    error // nil if the coding is not supported
}

func (e *Error) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("the reply claims the content coding %q, but is damaged: %v", e.Coding, e.Err)
	}
	return fmt.Sprintf(`the reply has the content coding %.40q, and only gzip and deflate are read: try the header "Accept-Encoding: identity"`, e.Coding)
}

// Decode makes resp.Body give the plain content, as it comes, or fail with an
// [*Error]. Whoever reads it limits its size, which is then unknown.
func Decode(resp *http.Response) {
	values := resp.Header["Content-Encoding"]
	if len(values) == 0 || resp.Body == nil || resp.Body == http.NoBody {
		return
	}
	names := strings.FieldsFunc(strings.ToLower(strings.Join(values, ",")), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "identity" || name == "none" || name == "utf-8" || name == "utf8" // the last three are mistakes that browsers pass over
	})
	if len(names) == 0 {
		return
	}
	name := strings.Join(names, ", ")
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.Body, resp.ContentLength, resp.Uncompressed = &body{Closer: resp.Body, coding: name, in: bufio.NewReader(resp.Body)}, -1, true
}

// Failure returns the [*Error] that reading resp.Body has met, if any.
func Failure(resp *http.Response) error {
	if b, ok := resp.Body.(*body); ok {
		return b.failure
	}
	return nil
}

// A body starts to decode on the first Read, since that may block.
type body struct {
	io.Closer
	coding  string
	in      *bufio.Reader
	part    io.Reader // nil before each compressed part
	failure error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.part == nil {
		err = b.open()
	}
	if err == nil {
		// Some servers compress each event by itself, so another part may follow.
		if n, err = b.part.Read(p); errors.Is(err, io.EOF) {
			b.part, err = nil, nil
		}
	}
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, zlib.ErrChecksum) || errors.As(err, new(flate.CorruptInputError)) {
		b.failure = &Error{b.coding, err}
	}
	return n, cmp.Or(b.failure, err)
}

func (b *body) open() error {
	head, err := b.in.Peek(2)
	if len(head) == 0 {
		return err
	}
	switch b.coding {
	case "gzip", "x-gzip":
		part, err := gzip.NewReader(b.in)
		if err != nil {
			return err
		}
		part.Multistream(false) // or it would wait for the next part with this one's end in hand
		b.part = part
	case "deflate":
		// The standard says zlib. Many servers leave its header out.
		if len(head) < 2 || head[0]&0x0f != 8 || (int(head[0])<<8|int(head[1]))%31 != 0 {
			b.part = flate.NewReader(b.in)
		} else if b.part, err = zlib.NewReader(b.in); err != nil {
			b.part = nil
			return err
		}
	default:
		b.failure = &Error{Coding: b.coding}
		return b.failure
	}
	return nil
}
