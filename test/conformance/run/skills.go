package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// skillsRevision is the one for which the skills extension is written.
const skillsRevision = "2026-07-28"

// runSkills runs the scenarios of the skills extension, which no revision's
// requirements include, and leaves their results in dir.
func (s suite) runSkills(ctx context.Context, side string, target []string, dir string) ([]scenario, error) {
	ctx, cancel := context.WithTimeout(ctx, suiteTimeout)
	defer cancel()
	all, err := s.command(ctx, "list", "--"+side).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the scenarios: %w", err)
	}
	var skills []scenario
	for _, listed := range parseList(string(all), side) {
		if !strings.HasPrefix(listed.name, "sep-2640-") {
			continue
		}
		skills = append(skills, scenario{name: listed.name})
		// As for the other scenarios, the results are judged and not the suite's verdict.
		log, _ := s.command(ctx, slices.Concat([]string{side, "-o", dir, "--scenario", listed.name}, target)...).CombinedOutput()
		if err := os.WriteFile(filepath.Join(dir, listed.name+".log"), log, 0o644); err != nil {
			return nil, err
		}
	}
	if skills == nil {
		return nil, fmt.Errorf("the suite lists no %s scenario for skills", side)
	}
	return skills, nil
}
