// Package elicitation lets servers ask the user for something: to fill in a
// [Form], or to visit a [Link].
//
// A server can ask only if the host grants it a [Handler]. [Terminal] is one for a
// command-line program:
//
//	term := &elicitation.Terminal{In: os.Stdin, Out: os.Stderr}
//	h, err := host.New(host.Options{Servers: servers, Handlers: client.Handlers{Elicitation: term.Handler()}})
//
// [DeclineAll] suits a program that nobody attends, and [Filler] has a model
// answer from what the user has already said.
//
// # A handler of your own
//
// A form arrives as typed fields, so a user interface needs no knowledge of JSON
// Schema. The answer is checked before it goes to the server.
//
//	handler := elicitation.Handler{Form: func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
//		values := map[string]any{}
//		for _, field := range form.Fields {
//			value, err := field.Parse(prompt(ctx, field.Title))
//			if err != nil {
//				return elicitation.Answer{Action: elicitation.Cancel}, nil
//			}
//			values[field.Name] = value
//		}
//		return elicitation.Answer{Action: elicitation.Accept, Values: values}, nil
//	}}
//
// A handler holds up its call until it returns. In a web application, use package
// agent/thread instead: it stores the question, and takes the [Answer] later.
package elicitation
