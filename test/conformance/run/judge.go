package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// neverRuns is skipped by the suite itself, whatever the server does.
const neverRuns = "tasks-status-notifications"

// A check is one entry of a checks.json.
type check struct {
	ID, Status, Description, ErrorMessage string
}

type tally struct{ passed, total int }

func (t tally) String() string { return fmt.Sprintf("%d/%d", t.passed, t.total) }

// A report is the verdict on one side at one revision.
type report struct {
	side, revision     string
	scored, unscored   tally
	left               []string // skipped by the suite
	failures, warnings []string
}

func judge(side, revision string, scenarios []scenario, dir string) report {
	r := report{side: side, revision: revision}
	for _, s := range scenarios {
		checks, err := readChecks(dir, role(side), s.name)
		if err == nil {
			err = verdict(checks)
		}
		skipped := s.name == neverRuns && has(checks, "SKIPPED") && !has(checks, "FAILURE")
		if err != nil && !s.scored && skipped {
			r.left = append(r.left, s.name)
			continue
		}
		t := &r.unscored
		if s.scored {
			t = &r.scored
		}
		t.total++
		if err != nil {
			r.failures = append(r.failures, fmt.Sprintf("%s: %v", s.name, err))
			continue
		}
		t.passed++
		for _, c := range checks {
			if c.Status == "WARNING" {
				r.warnings = append(r.warnings, fmt.Sprintf("%s: %v", s.name, c))
			}
		}
	}
	return r
}

func (c check) String() string {
	return fmt.Sprintf("%s: %.300q", c.ID, cmp.Or(c.ErrorMessage, c.Description))
}

func has(checks []check, status string) bool {
	return slices.ContainsFunc(checks, func(c check) bool { return c.Status == status })
}

// verdict passes a scenario with no failure and a success of its own. The check
// of the wire schema is not its own: the suite adds that to every scenario.
func verdict(checks []check) error {
	own := false
	for _, c := range checks {
		if c.Status == "FAILURE" {
			return fmt.Errorf("%v", c)
		}
		own = own || c.Status == "SUCCESS" && c.ID != "wire-schema-valid"
	}
	if !own {
		return fmt.Errorf("none of its %d checks is a success of its own", len(checks))
	}
	return nil
}

// readChecks reads a scenario's result, whose folder ends in a timestamp.
func readChecks(dir, side, name string) ([]check, error) {
	if side == "server" {
		name = "server-" + name
	}
	parent, base := filepath.Split(filepath.Join(dir, name))
	folders, _ := os.ReadDir(parent)
	for _, folder := range folders {
		if ok, _ := filepath.Match(base+"-????-??-??T??-??-??-???Z", folder.Name()); ok {
			data, err := os.ReadFile(filepath.Join(parent, folder.Name(), "checks.json"))
			if err != nil {
				return nil, err
			}
			var checks []check
			err = json.Unmarshal(data, &checks)
			return checks, err
		}
	}
	return nil, fmt.Errorf("it left no result in %s", dir)
}

// printReports writes the findings and the table, and returns the number of failures.
func printReports(w io.Writer, reports []report) (failures int) {
	for _, r := range reports {
		for _, text := range r.warnings {
			fmt.Fprintln(w, "warning", r.side, r.revision, text)
		}
		for _, text := range r.failures {
			fmt.Fprintln(w, "FAILED", r.side, r.revision, text)
		}
		failures += len(r.failures)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "side\trevision\tscored\tunscored\twarnings\tskipped by the suite")
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%v\t%v\t%d\t%s\n", r.side, r.revision, r.scored, r.unscored, len(r.warnings), strings.Join(r.left, " "))
	}
	table.Flush()
	return failures
}
