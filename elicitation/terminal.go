package elicitation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/termtext"
)

// Terminal puts questions to a person line by line, one question at a time.
// No control character from a server reaches Out. Set the fields before first
// use, and do not copy a Terminal afterwards.
type Terminal struct {
	In  io.Reader
	Out io.Writer

	// Open, if set, opens a link in a browser once the person has agreed.
	// Without it the person is told to open the link.
	Open func(ctx context.Context, url string) error

	lines lines
}

// Handler returns the Handler that asks on t. The end of input cancels a
// question.
func (t *Terminal) Handler() Handler {
	return Handler{Form: t.form, Link: t.link}
}

// ReadLine prints prompt, cleaned of control characters, and returns the next
// line of In, or [io.EOF]. It waits for any open question first.
//
// A program that shares In with the Terminal must read it through ReadLine:
// an [io.Reader] cannot be interrupted, so after a question was withdrawn one
// goroutine stays in Read until the next line or the end of In.
func (t *Terminal) ReadLine(ctx context.Context, prompt string) (string, error) {
	release, err := t.lines.acquire(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	fmt.Fprint(t.Out, termtext.Clean(prompt))
	return t.lines.next(ctx, t.In, nil)
}

func (t *Terminal) form(ctx context.Context, f *Form) (Answer, error) {
	values := map[string]any{}
	action, err := t.dialog(ctx, f.Origin, f.Message, func() error {
		if len(f.Fields) == 0 {
			_, err := t.choose(ctx, "Agree? [y]es, [n]o, [c]ancel: ", "yes")
			return err
		}
		t.line("Type /decline or /cancel at any point, or /clear to leave out an optional value.")
		fields := slices.Clone(f.Fields)
		for {
			for i, field := range fields {
				value, err := t.field(ctx, field)
				if err != nil {
					return err
				}
				if value == nil {
					value = f.defaults[field.Name] // the server's, which it would get anyway
				}
				values[field.Name], fields[i].Default = value, value
			}
			for _, field := range fields {
				t.line("  %s: %s", field.Title, display(field, field.Default))
			}
			choice, err := t.choose(ctx, "Send this? [y]es, [e]dit, [n]o, [c]ancel: ", "yes", "edit")
			if choice != "edit" {
				return err
			}
		}
	})
	if action != Accept {
		values = nil
	}
	return Answer{Action: action, Values: values}, err
}

func (t *Terminal) link(ctx context.Context, l *Link) (Action, error) {
	return t.dialog(ctx, l.Origin, l.Message, func() error {
		t.line("  Site: %s", l.Host)
		t.line("  Link: %s", l.URL)
		for _, warning := range l.Warnings {
			t.line("  Warning: %s", warning)
		}
		if _, err := t.choose(ctx, "Visit it? [y]es, [n]o, [c]ancel: ", "yes"); err != nil {
			return err
		}
		if t.Open == nil || t.Open(ctx, l.URL) != nil {
			t.line("Open the link in your browser.")
		}
		if !l.Blocking {
			return nil
		}
		_, err := t.ask(ctx, "Press Enter when you have finished there, or type /cancel: ", l.Done)
		if errors.Is(err, errDone) {
			t.line("")
			return nil
		}
		return err
	})
}

// These end a dialog early.
var (
	errDeclined = errors.New("declined")
	errCanceled = errors.New("canceled")
)

// dialog takes the terminal, says who asks, and turns how body ends into an action.
func (t *Terminal) dialog(ctx context.Context, origin mcp.Origin, message string, body func() error) (Action, error) {
	release, err := t.lines.acquire(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	t.lines.dropStale()

	t.line("")
	if origin.Name != "" {
		t.line("Server %q asks, for %q:", origin.Server, origin.Name)
	} else {
		t.line("Server %q asks:", origin.Server)
	}
	// The bar keeps a server's lines apart from our own.
	for line := range strings.SplitSeq(termtext.Clean(message), "\n") {
		t.line("  | %s", line)
	}

	switch err := body(); {
	case err == nil:
		return Accept, nil
	case errors.Is(err, errDeclined):
		return Decline, nil
	case errors.Is(err, errCanceled), errors.Is(err, io.EOF):
		return Cancel, nil
	case ctx.Err() != nil:
		t.line("")
		t.line("The question was withdrawn.")
		return "", ctx.Err()
	default:
		return "", fmt.Errorf("elicitation: reading the answer: %w", err)
	}
}

// field asks until it has a value that suits f.
func (t *Terminal) field(ctx context.Context, f Field) (any, error) {
	if f.Description != "" {
		t.line("%s: %s", f.Title, f.Description)
	}
	// Numbering options that are numbers themselves would make "2" ambiguous.
	numbered := !slices.ContainsFunc(f.Options, func(o Option) bool {
		return isNumber(o.Value) || isNumber(o.Title)
	})
	for i, o := range f.Options {
		if numbered {
			t.line("  %d) %s", i+1, o.Title)
		} else {
			t.line("  - %s", o.Title)
		}
	}
	prompt := fmt.Sprintf("%s (%s)", f.Title, hint(f))
	if f.Default != nil {
		prompt += " [" + display(f, f.Default) + "]"
	}
	for {
		text, err := t.ask(ctx, prompt+": ", nil)
		if err != nil {
			return nil, err
		}
		if text == "/clear" {
			text, f.Default = "", nil
		}
		value, err := f.Parse(text)
		var bad *mcp.ValidationError
		if !errors.As(err, &bad) {
			return value, err
		}
		t.line("  That %s.", bad.Violations[0].Message)
	}
}

// choose asks until the person gives one of the words or its first letter.
// Saying no or cancel ends the dialog. There is no default: consent is typed.
func (t *Terminal) choose(ctx context.Context, prompt string, words ...string) (string, error) {
	for {
		text, err := t.ask(ctx, prompt, nil)
		if err != nil {
			return "", err
		}
		text = strings.ToLower(text)
		is := func(word string) bool { return text == word || text == word[:1] }
		switch i := slices.IndexFunc(words, is); {
		case i >= 0:
			return words[i], nil
		case is("no"), is("decline"):
			return "", errDeclined
		case is("cancel"):
			return "", errCanceled
		}
	}
}

func (t *Terminal) ask(ctx context.Context, prompt string, done <-chan struct{}) (string, error) {
	fmt.Fprint(t.Out, termtext.Line(prompt))
	text, err := t.lines.next(ctx, t.In, done)
	switch text = strings.TrimSpace(text); text {
	case "/decline":
		return "", errDeclined
	case "/cancel":
		return "", errCanceled
	}
	return text, err
}

func (t *Terminal) line(format string, args ...any) {
	fmt.Fprintln(t.Out, termtext.Line(fmt.Sprintf(format, args...)))
}

func isNumber(s string) bool {
	_, err := strconv.Atoi(s)
	return err == nil
}

// hint says in a few words what to type.
func hint(f Field) string {
	parts := []string{kindNames[f.Kind]}
	switch {
	case f.Format != "":
		parts[0] = f.Format
	case f.Kind == MultiChoice:
		parts[0] = "several, with commas"
	}
	unit := ""
	if f.Kind == Text {
		unit = " characters"
	}
	if f.Min != nil {
		parts = append(parts, fmt.Sprintf("at least %v%s", *f.Min, unit))
	}
	if f.Max != nil {
		parts = append(parts, fmt.Sprintf("at most %v%s", *f.Max, unit))
	}
	if !f.Required {
		parts = append(parts, "optional")
	}
	return strings.Join(parts, "; ")
}

// display spells a value as the person knows it.
func display(f Field, value any) string {
	switch v := value.(type) {
	case nil:
		return "(not given)"
	case bool:
		if v {
			return "yes"
		}
		return "no"
	case string:
		if o := f.option(v); o != nil {
			return o.Title
		}
	case []string:
		titles := make([]string, len(v))
		for i, s := range v {
			titles[i] = display(f, s)
		}
		return strings.Join(titles, ", ")
	}
	return fmt.Sprint(value)
}
