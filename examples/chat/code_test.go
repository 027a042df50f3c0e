package main

import (
	"strings"
	"testing"
)

func TestCodeMode(t *testing.T) {
	model := newModel(t)
	const prompt = `call run_code {"code":"const all = await Promise.all(['a', 'b'].map(text => tools.demo__echo({text}))); return 'got ' + all.join('+')"}`
	stdout, stderr := pipe(t, 0, "", model.with("--code", "--yes", "-p", prompt)...)
	if !strings.Contains(stdout, "got a+b") || strings.Count(stderr, "demo:echo") != 2 || !strings.Contains(model.request(), "demo__echo(args: {") {
		t.Errorf("it wrote %s\nand %s", stdout, stderr)
	}
	if stdout, _ := pipe(t, 0, "", model.with("--code", "-p", prompt)...); !strings.Contains(stdout, "not run") {
		t.Errorf("with nobody to approve the calls, it wrote %s", stdout)
	}
}
