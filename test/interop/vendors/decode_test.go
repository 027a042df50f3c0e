package vendors

import (
	"encoding/json"
	"errors"

	openaisdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"
)

// generateContent is the body of Gemini's request, for which its SDK has only the parts.
type generateContent struct {
	Contents          []*genai.Content        `json:"contents,omitempty"`
	SystemInstruction *genai.Content          `json:"systemInstruction,omitempty"`
	Tools             []*genai.Tool           `json:"tools,omitempty"`
	ToolConfig        *genai.ToolConfig       `json:"toolConfig,omitempty"`
	GenerationConfig  *genai.GenerationConfig `json:"generationConfig,omitempty"`
}

func decodeAs[T any](body []byte) (any, error) {
	var params T
	err := json.Unmarshal(body, &params)
	return params, err
}

// OpenAI's types are made for writing, and in reading they take the wrong variant
// of two unions: a named tool, and a message without the optional type. The
// functions below say which of the SDK's variants those are.
type unions struct {
	ToolChoice json.RawMessage   `json:"tool_choice"`
	Input      []json.RawMessage `json:"input"`
}

func (u unions) namesTool() bool { return len(u.ToolChoice) > 0 && u.ToolChoice[0] == '{' }

func decodeChat(body []byte) (any, error) {
	var params openaisdk.ChatCompletionNewParams
	var u unions
	err := errors.Join(json.Unmarshal(body, &params), json.Unmarshal(body, &u))
	if u.namesTool() {
		params.ToolChoice = openaisdk.ChatCompletionToolChoiceOptionUnionParam{}
		err = errors.Join(err, json.Unmarshal(u.ToolChoice, &params.ToolChoice.OfFunctionToolChoice))
	}
	return params, err
}

func decodeResponses(body []byte) (any, error) {
	var params responses.ResponseNewParams
	var u unions
	err := errors.Join(json.Unmarshal(body, &params), json.Unmarshal(body, &u))
	if u.namesTool() {
		params.ToolChoice = responses.ResponseNewParamsToolChoiceUnion{}
		err = errors.Join(err, json.Unmarshal(u.ToolChoice, &params.ToolChoice.OfFunctionTool))
	}
	items := make([]responses.ResponseInputItemUnionParam, len(u.Input))
	for i, item := range u.Input {
		var message struct{ Role string }
		if json.Unmarshal(item, &message) == nil && message.Role != "" {
			err = errors.Join(err, json.Unmarshal(item, &items[i].OfMessage))
		} else {
			err = errors.Join(err, json.Unmarshal(item, &items[i]))
		}
	}
	params.Input.OfInputItemList = items
	return params, err
}
