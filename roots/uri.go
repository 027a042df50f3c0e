package roots

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// URI returns the file: URI of a path on this machine. A relative path is
// taken from the working directory. The file need not exist.
func URI(path string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("roots: %q is not a path", path)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("roots: %w", err)
	}
	return toURI(abs, runtime.GOOS == "windows"), nil
}

// Path returns the path on this machine that a file: URI names. It refuses
// other schemes, ".." segments and, except on Windows, other hosts.
func Path(uri string) (string, error) {
	return toPath(uri, runtime.GOOS == "windows")
}

func toURI(abs string, windows bool) string {
	var host string
	if windows {
		abs = strings.ReplaceAll(abs, `\`, "/")
		if rest, ok := strings.CutPrefix(abs, "//?/UNC/"); ok {
			abs = "//" + rest
		}
		abs = strings.TrimPrefix(abs, "//?/")
		if unc, ok := strings.CutPrefix(abs, "//"); ok {
			host, abs, _ = strings.Cut(unc, "/")
		}
		abs = "/" + abs
	}
	return (&url.URL{Scheme: "file", Host: host, Path: abs}).String()
}

func toPath(uri string, windows bool) (string, error) {
	u, err := url.Parse(uri)
	if err != nil {
		return "", fmt.Errorf("roots: %w", err)
	}
	p, remote := u.Path, u.Host != "" && !strings.EqualFold(u.Host, "localhost")
	if windows {
		p = strings.ReplaceAll(p, `\`, "/")
	}
	switch {
	case u.Scheme != "file" || !strings.HasPrefix(p, "/") || strings.ContainsRune(p, 0):
		return "", fmt.Errorf("roots: %q is not an absolute file: URI", uri)
	case u.User != nil || strings.ContainsAny(uri, "?#"):
		return "", fmt.Errorf("roots: %q has a user, query or fragment", u.Redacted())
	case slices.Contains(strings.Split(p, "/"), ".."):
		return "", fmt.Errorf("roots: %q has a .. segment", uri)
	case remote && !windows:
		return "", fmt.Errorf("roots: %q is on another host", uri)
	}
	p = path.Clean(p)
	switch {
	case !windows:
		return p, nil
	case remote:
		p = "//" + u.Host + p
	case len(p) == 3 && p[2] == ':':
		p = p[1:] + "/"
	case len(p) > 3 && p[2:4] == ":/":
		p = p[1:]
	default:
		return "", fmt.Errorf("roots: %q names no drive", uri)
	}
	return strings.ReplaceAll(p, "/", `\`), nil
}
