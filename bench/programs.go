package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
)

// programs builds, when first asked for, what some rows run besides this program.
type programs struct {
	gateway, releasedGateway, releasedBench func() (string, error)
}

// newPrograms builds in dir. The released programs come from that commit in git.
func newPrograms(ctx context.Context, dir, commit string) programs {
	execute := func(in, name string, args ...string) error {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir = in
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}
	current := func() (string, error) { return "..", nil }
	released := sync.OnceValues(func() (string, error) {
		source := filepath.Join(dir, "released")
		if err := execute("..", "git", "archive", "--prefix=released/", "-o", source+".tar", commit); err != nil {
			return "", err
		}
		return source, execute(dir, "tar", "-xf", source+".tar")
	})
	build := func(name string, source func() (string, error), folder string) func() (string, error) {
		return sync.OnceValues(func() (string, error) {
			root, err := source()
			if err != nil {
				return "", err
			}
			program := filepath.Join(dir, name+".exe")
			return program, execute(filepath.Join(root, folder), "go", "build", "-o", program)
		})
	}
	return programs{
		gateway:         build("gateway", current, "cmd/patchbay"),
		releasedGateway: build("released-gateway", released, "cmd/patchbay"),
		releasedBench:   build("released-bench", released, "bench"),
	}
}

// equip gives j the programs that its pair runs. A gateway of either commit stands
// between this commit's client and server, so that it alone differs.
func (p programs) equip(j *job) (err error) {
	switch {
	case j.Pair.Relayed && j.Pair.Released:
		j.Gateway, err = p.releasedGateway()
	case j.Pair.Relayed:
		j.Gateway, err = p.gateway()
	case j.Pair.Released:
		j.Program, err = p.releasedBench()
	}
	return err
}
