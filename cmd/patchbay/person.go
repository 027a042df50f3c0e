package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/termtext"
)

// askPerson lets servers and approval rules put questions to the person at the
// terminal, if there is one.
func (a *app) askPerson(opts *host.Options) {
	if !isTerminal(a.stdin) || !isTerminal(a.stderr) {
		opts.Approver = func(context.Context, *session.Call) error {
			return errors.New("there is no terminal to ask at: pass --yes")
		}
		return
	}
	terminal := &elicitation.Terminal{In: a.stdin, Out: a.stderr}
	opts.Handlers.Elicitation = terminal.Handler()
	opts.Approver = func(ctx context.Context, call *session.Call) error {
		answer, err := terminal.ReadLine(ctx, termtext.Line(fmt.Sprintf("Call %s with %s? [y/N] ", call.Tool.QualifiedName, call.Arguments)))
		if answer = strings.ToLower(strings.TrimSpace(answer)); err == nil && answer != "y" && answer != "yes" {
			return client.ErrRefused
		}
		return err
	}
}
