package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

// person puts questions to the user, one at a time, for any goroutine.
type person struct {
	ui          *console.Console
	board       *board
	yes         bool // --yes
	autoApprove func(session.Tool) bool
	always      sync.Map // the set of grants that were answered with "always"
	hintOnce    sync.Once
}

// questionBar marks the lines of a question, so that no text in one can pass for the chat's own.
var questionBar = styled.Yellow.Line("│ ")

// A question is an open dialog.
type question struct {
	*console.Dialog
	ui *console.Console
}

// ask waits for the keyboard, and runs body with it.
func (p *person) ask(ctx context.Context, body func(question) error) error {
	dialog, err := p.ui.Dialog(ctx)
	if err != nil {
		return err
	}
	defer dialog.Close()
	defer p.board.hide()()
	err = body(question{dialog, p.ui})
	if ctx.Err() != nil && !errors.Is(err, console.ErrInterrupted) {
		p.ui.Note(styled.Dim.Line("The question was withdrawn."))
	}
	return err
}

func (q question) title(text styled.Text) {
	q.ui.Note(styled.Indent(text.Wrap(q.ui.Width()-2), styled.Yellow.And(styled.Bold).Line("? "), questionBar)...)
}

func (q question) show(text styled.Text) {
	q.ui.Note(styled.Indent(text.Wrap(q.ui.Width()-2), questionBar, questionBar)...)
}

// choose asks until it gets one of the words or its first letter. There is no
// default: consent is typed. The end of input picks the last word. Only a "no"
// may have more words after it, which are its reason.
func (q question) choose(label string, words ...string) (word, reason string, err error) {
	prompt := questionBar + styled.Bold.Line(label)
	separator := styled.Text(" ")
	for _, word := range words {
		prompt += separator + styled.Yellow.Linef("[%s]", word[:1]) + styled.Plain.Line(word[1:])
		separator = styled.Dim.Line(" · ")
	}
	for {
		text, err := q.Ask(console.Prompt{Label: prompt + " › "})
		if errors.Is(err, io.EOF) {
			return words[len(words)-1], "", nil
		} else if err != nil {
			return "", "", err
		}
		text = strings.TrimSpace(text)
		if first, rest := cutWord(text); slices.Contains([]string{"n", "no"}, strings.ToLower(strings.TrimRight(first, ",.:;!"))) {
			return "no", rest, nil
		}
		text = strings.ToLower(text)
		if text == "o" || text == "once" {
			text = "y"
		}
		if i := slices.IndexFunc(words, func(word string) bool { return text != "" && strings.HasPrefix(word, text) }); i >= 0 {
			return words[i], "", nil
		}
	}
}

// confirm asks a yes-or-no question of the chat's own.
func (p *person) confirm(ctx context.Context, title, label string) (yes bool, err error) {
	err = p.ask(ctx, func(q question) error {
		q.title(styled.Plain.Line(title))
		word, _, err := q.choose(label, "yes", "no")
		yes = word == "yes"
		return err
	})
	return yes, err
}

// configInput asks for a value that the config file leaves open.
func (p *person) configInput(ctx context.Context, in host.ConfigInput) (value string, err error) {
	if !p.ui.Attended() && in.Default != "" {
		return in.Default, nil
	}
	err = p.ask(ctx, func(q question) (err error) {
		q.title(styled.Plain.Line("The config asks: " + cmp.Or(in.Description, in.ID)))
		prompt := console.Prompt{Label: questionBar + styled.Bold.Line(in.ID) + " › ", Secret: in.Password}
		if !in.Password {
			prompt.Hint = cmp.Or(in.Default, strings.Join(in.Choices, ", "))
		}
		value, err = q.Ask(prompt)
		return err
	})
	return cmp.Or(value, in.Default), err
}
