package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	fileMagic   = "patchbay-store"
	fileVersion = 1
	neverWord   = "never"
)

// encodeEntry writes the file format: a line with the format's name, its
// version and the SHA-256 of all that follows; a line each for the quoted key,
// the revision and the expiry; then the value as it is.
func encodeEntry(e entry) []byte {
	expires := neverWord
	if !e.expires.IsZero() {
		expires = e.expires.UTC().Format(time.RFC3339Nano)
	}
	body := append(fmt.Appendf(nil, "%q\n%s\n%s\n", e.key, e.Revision, expires), e.Value...)
	return append(fmt.Appendf(nil, "%s %d %x\n", fileMagic, fileVersion, sha256.Sum256(body)), body...)
}

// decodeEntry reads what encodeEntry wrote. Its errors quote nothing from the
// file, which may hold a secret.
func decodeEntry(data []byte) (entry, error) {
	first, body, _ := bytes.Cut(data, []byte("\n"))
	head := strings.SplitN(string(first), " ", 3)
	if len(head) < 2 || head[0] != fileMagic {
		return entry{}, fmt.Errorf("%w: no header", ErrDamaged)
	}
	switch version, err := strconv.Atoi(head[1]); {
	case err != nil || version < 1:
		return entry{}, fmt.Errorf("%w: no version", ErrDamaged)
	case version > fileVersion:
		return entry{}, fmt.Errorf("%w: version %d, and this release reads %d", ErrNewerFormat, version, fileVersion)
	}
	lines := bytes.SplitN(body, []byte("\n"), 4)
	if len(head) < 3 || head[2] != fmt.Sprintf("%x", sha256.Sum256(body)) || len(lines) < 4 {
		return entry{}, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	e := entry{Item: Item{Revision: Revision(lines[1]), Value: lines[3]}}
	var err error
	if e.key, err = strconv.Unquote(string(lines[0])); err != nil || e.absent() {
		return entry{}, fmt.Errorf("%w: no key or revision", ErrDamaged)
	}
	if expires := string(lines[2]); expires != neverWord {
		if e.expires, err = time.Parse(time.RFC3339Nano, expires); err != nil {
			return entry{}, fmt.Errorf("%w: bad expiry", ErrDamaged)
		}
	}
	return e, nil
}
