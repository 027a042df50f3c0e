package main

import (
	"context"
	"strings"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// link shows where a server wants to send the user, and opens that only on a yes.
func (p *person) link(ctx context.Context, link *elicitation.Link) (elicitation.Action, error) {
	return p.elicit(ctx, link.Origin, link.Message, func(q question) error {
		q.show("Site: " + styled.Bold.And(styled.Yellow).Line(link.Host))
		p.ui.Note(questionBar + "Link: " + styled.Underline.Line(link.URL)) // unwrapped, to be copied
		for _, warning := range link.Warnings {
			q.show(styled.Red.Line("Warning: " + warning))
		}
		if _, err := q.consent("Open it?", "yes"); err != nil {
			return err
		}
		if auth.OpenBrowser(ctx, link.URL) != nil {
			q.show("No browser could be started. Please open the link yourself.")
		}
		if !link.Blocking {
			return nil
		}
		text, err := q.AskUntil(console.Prompt{Label: questionBar + "Press Enter when you are done there, or type /cancel › "}, link.Done)
		if strings.TrimSpace(text) == "/cancel" {
			return errDismissed
		}
		return err
	})
}
