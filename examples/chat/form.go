package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
)

var errDismissed = errors.New("the user dismissed the question")

// asker names the server behind a question, and the call if that is known.
func asker(origin mcp.Origin) styled.Text {
	if origin.Name == "" {
		return styled.Bold.Line(origin.Server)
	}
	return styled.Bold.Line(origin.Server) + styled.Dim.Linef(" (%s)", origin.Name)
}

// elicit puts a server's question, and turns how body ends into the action.
func (p *person) elicit(ctx context.Context, origin mcp.Origin, message string, body func(question) error) (elicitation.Action, error) {
	if !p.ui.Attended() {
		p.ui.Note(asker(origin) + styled.Plain.Linef(" asks, but there is no terminal to answer at: %s", gist(message)))
		return elicitation.Cancel, nil
	}
	err := p.ask(ctx, func(q question) error {
		q.title(asker(origin) + " asks: " + styled.Plain.Block(message))
		return body(q)
	})
	switch {
	case err == nil:
		return elicitation.Accept, nil
	case errors.Is(err, errDenied):
		return elicitation.Decline, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, errDismissed), errors.Is(err, io.EOF), errors.Is(err, console.ErrInterrupted):
		return elicitation.Cancel, nil
	}
	return "", err
}

// consent is choose with two more answers, which end the question.
func (q question) consent(label string, words ...string) (string, error) {
	word, _, err := q.choose(label, append(words, "no", "cancel")...)
	switch word {
	case "no":
		err = errDenied
	case "cancel":
		err = errDismissed
	}
	return word, err
}

func (p *person) form(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
	values := map[string]any{}
	action, err := p.elicit(ctx, form.Origin, form.Message, func(q question) error {
		if len(form.Fields) == 0 {
			_, err := q.consent("Agree?", "yes")
			return err
		}
		q.show(styled.Dim.Line("Enter keeps a default. /decline or /cancel leaves the form."))
		fields := slices.Clone(form.Fields)
		for {
			var review [][]styled.Text
			for i, field := range fields {
				value, err := q.field(field)
				if err != nil {
					return err
				}
				values[field.Name], fields[i].Default = value, value // for a second pass
				review = append(review, []styled.Text{styled.Dim.Line(field.Title), styled.Cyan.Line(spell(field, value))})
			}
			q.show("")
			for _, line := range styled.Columns(review, 0) {
				q.show(line)
			}
			if word, err := q.consent("Send?", "yes", "edit"); word != "edit" {
				return err
			}
		}
	})
	if action != elicitation.Accept {
		values = nil
	}
	return elicitation.Answer{Action: action, Values: values}, err
}

// field asks until it has a value that suits f.
func (q question) field(f elicitation.Field) (any, error) {
	var titles, menu []string
	for i, option := range f.Options {
		titles = append(titles, option.Title)
		if _, err := strconv.Atoi(option.Title); err == nil { // a position would be ambiguous
			menu = append(menu, option.Title)
		} else {
			menu = append(menu, fmt.Sprintf("%d) %s", i+1, option.Title))
		}
	}
	if about := strings.Trim(f.Description+" · "+rules(f), " ·"); about != "" {
		q.show(styled.Dim.Block(f.Title + ": " + about))
	}
	if row := strings.Join(menu, "  "); len(menu) > 1 && len(row) < 70 {
		menu = []string{row}
	}
	for _, row := range menu {
		q.show("  " + styled.Dim.Line(row))
	}
	prompt := console.Prompt{Label: questionBar + styled.Bold.Line(f.Title).Cut(40), Complete: func(_ context.Context, text string) (int, []string) {
		word := strings.TrimLeft(text[strings.LastIndexByte(text, ',')+1:], " ")
		return len(text) - len(word), withPrefix(titles, word)
	}}
	if f.Default != nil {
		prompt.Label += styled.Dim.Linef(" [%s]", styled.Plain.Line(spell(f, f.Default)).Cut(30))
	}
	prompt.Label += " › "
	for {
		text, err := q.Ask(prompt)
		switch text = strings.TrimSpace(text); {
		case err != nil:
			return nil, err
		case text == "/decline":
			return nil, errDenied
		case text == "/cancel":
			return nil, errDismissed
		}
		value, err := f.Parse(text)
		bad, ok := errors.AsType[*mcp.ValidationError](err)
		if !ok {
			return value, err
		}
		q.show(styled.Red.Linef("%s %s.", f.Title, bad.Violations[0].Message))
	}
}

// rules says what a field takes, where its title and options do not.
func rules(f elicitation.Field) string {
	var rules []string
	add := func(applies bool, rule string) {
		if applies {
			rules = append(rules, rule)
		}
	}
	add(f.Kind == elicitation.Boolean, "yes or no")
	add(f.Kind == elicitation.MultiChoice, "several, with commas")
	add(f.Format != "", f.Format)
	for i, bound := range []*float64{f.Min, f.Max} {
		if bound != nil {
			rule := []string{"at least ", "at most "}[i] + strconv.FormatFloat(*bound, 'f', -1, 64)
			add(f.Kind == elicitation.Text, rule+" characters")
			add(f.Kind != elicitation.Text, rule)
		}
	}
	add(!f.Required && f.Default == nil, "optional")
	return strings.Join(rules, ", ")
}

// spell returns a field's value in the words that the user was offered.
func spell(f elicitation.Field, value any) string {
	switch value {
	case nil:
		return "(none)"
	case true:
		return "yes"
	case false:
		return "no"
	}
	words, several := value.([]string)
	if !several {
		words = []string{fmt.Sprint(value)}
	}
	words = slices.Clone(words)
	for i, word := range words {
		if at := slices.IndexFunc(f.Options, func(o elicitation.Option) bool { return o.Value == word }); at >= 0 {
			words[i] = f.Options[at].Title
		}
	}
	return strings.Join(words, ", ")
}
