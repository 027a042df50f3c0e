package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestJudge(t *testing.T) {
	const success, failure = `{"id":"a","status":"SUCCESS"}`, `{"id":"b","status":"FAILURE"}`
	for name, tc := range map[string]struct {
		scenario       scenario
		checks         string // empty for no result
		passed, failed int
	}{
		"a success":                     {scenario{"auth/x", true}, success, 1, 0},
		"a failure beside a success":    {scenario{"x", true}, success + "," + failure, 0, 1},
		"only the wire check":           {scenario{"x", true}, `{"id":"wire-schema-valid","status":"SUCCESS"},{"id":"c","status":"INFO"}`, 0, 1},
		"no result":                     {scenario{"x", true}, "", 0, 1},
		"broken JSON":                   {scenario{"x", true}, success + ",", 0, 1},
		"an unscored failure":           {scenario{"x", false}, failure, 0, 1},
		"the scenario that never runs":  {scenario{neverRuns, false}, `{"status":"SKIPPED"}`, 0, 0},
		"the same, if it ran and fails": {scenario{neverRuns, false}, failure, 0, 1},
		"another that is skipped":       {scenario{"x", false}, `{"status":"SKIPPED"}`, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			// The first is a decoy, whose name merely starts like the scenario's.
			for scenario, checks := range map[string]string{tc.scenario.name + "-2": success, tc.scenario.name: tc.checks} {
				if checks == "" {
					continue
				}
				folder := filepath.Join(dir, scenario+"-2026-01-02T03-04-05-678Z")
				if err := os.MkdirAll(folder, 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(filepath.Join(folder, "checks.json"), []byte("["+checks+"]"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			r := judge("client", "2026-07-28", []scenario{tc.scenario}, dir)
			if failed := printReports(io.Discard, []report{r}); r.scored.passed != tc.passed || failed != tc.failed {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestParseList(t *testing.T) {
	const output = "Server scenarios (x):\n  - ping [2025-06-18]\n\nClient scenarios (x):\n  - auth/a\n\n" +
		"Never scored:\n  extension (2):\n    - auth/b [client]\n    - tasks [server]\n"
	if got, want := parseList(output, "client"), []scenario{{"auth/a", true}, {"auth/b", false}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, want := parseList(output, "server"), []scenario{{"ping", true}, {"tasks", false}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
