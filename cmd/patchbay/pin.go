package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/cmd/patchbay/internal/probe"
	"github.com/patchbay/patchbay/session"
)

const defaultLockName = "patchbay.lock"

type pinFlags struct {
	lock  string
	check bool
}

type withheldJSON struct {
	Name string       `json:"name"`
	Rule session.Rule `json:"rule"`
}

func describeWithheld(c *connection) []withheldJSON {
	withheld := []withheldJSON{}
	for _, refusal := range c.Withheld() {
		withheld = append(withheld, withheldJSON{refusal.Tool, refusal.Rule})
	}
	return withheld
}

func (a *app) pinCommand() *cobra.Command {
	var flags pinFlags
	cmd := a.target(&cobra.Command{
		Use:   "pin",
		Short: "Pin the tools' definitions, or check them for drift",
		Long: `Write a lock file with a hash of each tool's definition. Once "pins" in the config's "policy"
names that file, a tool that has changed or appeared is withheld until it is pinned again.`,
		Example: `  patchbay pin --config mcp.json
  patchbay pin --config mcp.json --check`,
	}, 0, 0, func(ctx context.Context, t *target, _ []string) error { return a.pin(ctx, t, flags) })
	cmd.Flags().StringVar(&flags.lock, "lock", "", "the lock `file` (default: the config's, or "+defaultLockName+" beside it)")
	cmd.Flags().BoolVar(&flags.check, "check", false, "write nothing, and exit 1 if the tools differ from the lock file")
	return cmd
}

func (a *app) pin(ctx context.Context, t *target, flags pinFlags) error {
	opts, err := t.options()
	if err != nil {
		return err
	}
	path, enforced := cmp.Or(flags.lock, opts.PinFile, filepath.Join(filepath.Dir(t.config), defaultLockName)), opts.PinFile != ""
	previous, err := session.ReadPins(path)
	if err != nil && (flags.check || !errors.Is(err, fs.ErrNotExist)) {
		return usageError("%w", err)
	}
	opts.PinFile = "" // so that what is withheld is the other rules' doing, apart from drift
	startAll(&opts)
	c, err := connect(ctx, probe.OfferAll(opts))
	if err != nil {
		return err
	}
	defer c.Close()
	lock, drift := c.Pin(previous)
	if err := a.reportTrouble(c); err != nil && !flags.check {
		return err
	}
	if !flags.check {
		if err := lock.WriteFile(path); err != nil {
			return usageError("%w", err)
		}
	}
	if err := a.printDrift(drift, describeWithheld(c)); err != nil {
		return err
	}
	switch {
	case flags.check && !drift.Clean():
		return failure("the tools do not match %s", path)
	case flags.check:
		a.note("The tools match %s.", path)
	case len(drift.Unchecked) > 0:
		return failure("wrote %s, but could not pin the tools of %s", path, strings.Join(drift.Unchecked, ", "))
	case enforced:
		a.note("Pinned %d tools in %s.", len(lock.Tools), path)
	default:
		a.note(`Pinned %d tools in %s. To enforce that, name the file as "pins" in the config's "policy".`, len(lock.Tools), path)
	}
	return nil
}

func (a *app) printDrift(d session.Drift, withheld []withheldJSON) error {
	if a.json {
		return a.printJSON(struct {
			Added     []string       `json:"added"`
			Removed   []string       `json:"removed"`
			Changed   []string       `json:"changed"`
			Unchecked []string       `json:"unchecked"`
			Withheld  []withheldJSON `json:"withheld"`
		}{orEmpty(d.Added), orEmpty(d.Removed), orEmpty(d.Changed), orEmpty(d.Unchecked), withheld})
	}
	var rows [][]string
	add := func(change string, names []string) {
		for _, name := range names {
			rows = append(rows, []string{change, name})
		}
	}
	add("added", d.Added)
	add("removed", d.Removed)
	add("changed", d.Changed)
	add("unchecked", d.Unchecked)
	return cmp.Or(a.printTable([]string{"DRIFT", "NAME"}, rows), a.printWithheld(withheld))
}

func (a *app) printWithheld(withheld []withheldJSON) error {
	var rows [][]string
	for _, w := range withheld {
		rows = append(rows, []string{string(w.Rule), w.Name})
	}
	return a.printTable([]string{"WITHHELD BY", "TOOL"}, rows)
}
