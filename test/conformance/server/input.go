package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

type nameForm struct {
	Name string `json:"name"`
}

type defaultsForm struct {
	Name     string  `json:"name" default:"John Doe"`
	Age      int     `json:"age" default:"30"`
	Score    float64 `json:"score" default:"95.5"`
	Status   string  `json:"status" enum:"active,inactive,pending" default:"active"`
	Verified bool    `json:"verified" default:"true"`
}

// choicesSchema has each way to write a choice.
const choicesSchema = `{"type": "object", "properties": {
	"untitledSingle": {"type": "string", "enum": ["option1", "option2", "option3"]},
	"titledSingle": {"type": "string", "oneOf": [
		{"const": "value1", "title": "First Option"}, {"const": "value2", "title": "Second Option"}, {"const": "value3", "title": "Third Option"}]},
	"legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["Option One", "Option Two", "Option Three"]},
	"untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2", "option3"]}},
	"titledMulti": {"type": "array", "items": {"anyOf": [
		{"const": "value1", "title": "First Choice"}, {"const": "value2", "title": "Second Choice"}, {"const": "value3", "title": "Third Choice"}]}}
}}`

func addInputTools(srv *server.Server) error {
	add := func(name, description string, run func(*server.Request) (string, error)) error {
		return addPlain(srv, named(name, description), func(_ context.Context, req *server.Request) (string, error) { return run(req) })
	}
	askCapital := func(req *server.Request) (string, error) {
		return sample(req, "capital_question", "What is the capital of France?")
	}
	return errors.Join(
		server.AddTool(srv, named("test_sampling", "Puts a prompt to the client's model"),
			func(_ context.Context, req *server.Request, in struct {
				Prompt string `json:"prompt"`
			}) (string, error) {
				answer, err := sample(req, "answer", in.Prompt)
				return "LLM response: " + answer, err
			}),
		server.AddTool(srv, named("test_elicitation", "Asks for a user name and an address"),
			func(_ context.Context, req *server.Request, in struct {
				Message string `json:"message"`
			}) (string, error) {
				user, action, err := server.Form[struct {
					Username string `json:"username" jsonschema:"User's response"`
					Email    string `json:"email" jsonschema:"User's email address"`
				}](req, "user", in.Message)
				return fmt.Sprintf("User response: action=%s, content=%+v", action, user), err
			}),
		add("test_elicitation_sep1034_defaults", "Shows a form with defaults", func(req *server.Request) (string, error) {
			profile, action, err := server.Form[defaultsForm](req, "profile", "Check your profile")
			return fmt.Sprintf("Elicitation completed: action=%s, content=%+v", action, profile), err
		}),
		add("test_elicitation_sep1330_enums", "Shows a form with every kind of choice", askChoices),
		add("test_missing_capability", "Needs sampling", askCapital),
		add("test_streaming_elicitation", "Asks for a name", greet),
		add("test_input_required_result_elicitation", "Asks for a name", greet),
		add("test_input_required_result_sampling", "Asks the client's model", askCapital),
		add("test_input_required_result_list_roots", "Asks for the roots", listRoots),
		add("test_input_required_result_request_state", "Keeps state over a round", confirmWithState),
		add("test_input_required_result_tampered_state", "Keeps state over a round", confirmWithState),
		add("test_input_required_result_multiple_inputs", "Asks for three things at once", askEverything),
		add("test_input_required_result_multi_round", "Asks two questions in turn", askInTurn),
		add("test_input_required_result_capabilities", "Asks for what the client can give", askWhatIsServed),
	)
}

func sample(req *server.Request, key, prompt string) (string, error) {
	answer, err := req.Sample(key, &mcp.CreateMessageParams{
		Messages:  []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text(prompt)}}},
		MaxTokens: 100,
	})
	if err != nil || len(answer.Content) == 0 {
		return "", err
	}
	return answer.Content[0].Text, nil
}

func greet(req *server.Request) (string, error) {
	user, _, err := server.Form[nameForm](req, "user_name", "What is your name?")
	return "Hello, " + user.Name + "!", err
}

func listRoots(req *server.Request) (string, error) {
	roots, err := req.Roots("client_roots")
	text := "Roots:"
	for _, root := range roots {
		text += " " + root.URI
	}
	return text, err
}

func askChoices(req *server.Request) (string, error) {
	answer, err := req.Elicit("choices", &mcp.ElicitParams{Message: "Make your choices", RequestedSchema: []byte(choicesSchema)})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Elicitation completed: action=%s, content=%s", answer.Action, answer.Content), nil
}

func confirmWithState(req *server.Request) (string, error) {
	earlier := string(req.State())
	req.SetState([]byte("state-ok"))
	_, _, err := server.Form[struct {
		OK bool `json:"ok"`
	}](req, "confirm", "Please confirm")
	return "The first round left: " + earlier, err
}

func askEverything(req *server.Request) (string, error) {
	req.SetState([]byte("asked"))
	name, noName := greet(req)
	greeting, noGreeting := sample(req, "greeting", "Generate a greeting")
	roots, noRoots := listRoots(req)
	return name + " " + greeting + " " + roots, errors.Join(noName, noGreeting, noRoots)
}

func askInTurn(req *server.Request) (string, error) {
	req.SetState([]byte("asked"))
	user, _, err := server.Form[nameForm](req, "step1", "Step 1: What is your name?")
	if err != nil {
		return "", err
	}
	favorite, _, err := server.Form[struct {
		Color string `json:"color"`
	}](req, "step2", "Step 2: What is your favorite color?")
	return user.Name + " likes " + favorite.Color, err
}

func askWhatIsServed(req *server.Request) (string, error) {
	var name, greeting string
	var noName, noGreeting error
	caps := req.Capabilities()
	if caps.Elicitation != nil {
		name, noName = greet(req)
	}
	if caps.Sampling != nil {
		greeting, noGreeting = sample(req, "greeting", "Generate a greeting")
	}
	return name + " " + greeting, errors.Join(noName, noGreeting)
}
