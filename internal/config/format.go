package config

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
)

// formats tells what a file that is not JSON is, by its first line that is no
// remark, or else by the end of its name.
var formats = []struct {
	name, extension string
	start           *regexp.Regexp
}{
	{"TOML", ".toml", regexp.MustCompile(`^(\[\[?\s*[\pL_][^\[\]{}]*\]\]?\s*(#|$)|[\w."'-]+\s*=)`)},
	{"YAML", ".yaml", regexp.MustCompile(`^(---|%YAML|- |[\w.-]+:(\s|$))`)},
	{"YAML", ".yml", nil},
	{"XML", ".xml", regexp.MustCompile(`^<`)},
	{"rich text (RTF)", ".rtf", regexp.MustCompile(`^\{\\rtf`)},
	{"Markdown", ".md", regexp.MustCompile("^```")},
}

func (t *source) format() string {
	var first []byte
	for line := range bytes.Lines(t.data) {
		if first = bytes.TrimSpace(line); len(first) > 0 && first[0] != '#' {
			break
		}
	}
	byName := ""
	for _, f := range formats {
		if f.start != nil && f.start.Match(first) {
			return f.name
		}
		if strings.EqualFold(filepath.Ext(t.name), f.extension) {
			byName = f.name
		}
	}
	return byName
}

// parse reads the text as JSON, whatever the file is called, or else as TOML.
func (t *source) parse() (*hujson.Value, error) {
	if len(bytes.TrimSpace(t.data)) == 0 {
		return nil, t.errorAt(0, errors.New("the file is empty"))
	}
	root, err := t.parseJSON()
	if err == nil {
		return root, nil
	}
	switch format := t.format(); format {
	case "":
		return nil, err
	case "TOML":
		return t.parseTOML()
	default:
		return nil, t.errorAt(0, fmt.Errorf("this file is %s, and only JSON and TOML are read", format))
	}
}
