package llm_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/patchbay/patchbay/llm"
)

func TestKindOfAnErrorWithoutOne(t *testing.T) {
	type said struct {
		status        int
		code, message string
	}
	for want, errs := range map[llm.ErrorKind][]said{
		llm.KindTooLong: {
			{400, "context_length_exceeded", "no"},
			{400, "", "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens."},
			{400, "", "prompt is too long: 213462 tokens > 200000 maximum"},
			{400, "", "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"},
			{400, "", "Input is too long for requested model."},
			{400, "", "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."},
			{400, "", "This model's maximum prompt length is 131072 but the request contains 537812 tokens."},
			{400, "", "prompt token count of 130000 exceeds the limit of 128000"},
			{400, "", "Your request exceeded model token limit: 262144"},
			{400, "", "Range of input length should be [1, 30720]"},
			{400, "", "Prompt exceeds max length"},
			{400, "", "Token count exceeds the maximum of 8192"},
			{400, "", "tokens in request more than max tokens allowed"},
			{400, "max_tokens_exceeded", "no"},
			{400, "", "The context is too long"},
			{400, "", "Total tokens of image and text exceed max message tokens."},
			{400, "", "The decoder prompt (length 5000) is longer than the maximum model length of 4096."},
			{400, "", "Input tokens exceed the configured limit of 272000 tokens."},
			{400, "", "Invalid 'messages[1].content': string too long. Expected a string with maximum length 1048576."},
			{400, "", "too many tokens: total number of tokens in the prompt cannot exceed 4081"},
			{400, "", "Requested 9000 tokens, but the maximum length is 8192"},
			{422, "", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."},
			{500, "", "the request exceeds the available context size, try increasing it"},
			{413, "rate_limit_exceeded", "Request too large for model on tokens per minute (TPM)"},
		},
		llm.KindRateLimit: {
			{429, "", "Request too large for gpt-4o on tokens per min: Limit 30000, Requested 40000. Reduce the length."},
			{429, "", "token limit exceeded"},
			{0, "429", "the input token count is over the limit"},
			{0, "slow_down", "no"},
			{503, "slow_down", "no"},
			{400, "ThrottlingException", "Too many tokens, please wait before trying again."},
			{429, "429", "Resource has been exhausted (e.g. check quota)."},
			{429, "", "Quota exceeded for requests per minute"},
		},
		llm.KindQuota: {
			{429, "insufficient_quota", "no"},
			{429, "credit_balance_exhausted", "no"},
			{429, "project_spend_limit_exceeded", "no"},
			{429, "", "You exceeded your current quota, please check your plan and billing details."},
			{400, "invalid_request_error", "Your credit balance is too low to access the API."},
			{402, "", "no"},
			{0, "billing_error", "no"},
		},
		llm.KindOverloaded: {
			{500, "", "no"}, {529, "", "no"}, {408, "", "no"}, {0, "503", "no"}, {0, "overloaded_error", "no"}, {0, "api_error", "no"},
			{502, "", `<html><img src="/images/down.png">`},
		},
		llm.KindAuthentication: {{401, "", "no"}, {403, "", "no"}, {400, "400", "API key not valid. Please pass a valid API key."}},
		llm.KindFiltered:       {{400, "content_filter", "no"}, {400, "image_content_policy_violation", "no"}},
		llm.KindUnsupportedInput: {
			{400, "", "This model does not support vision"}, {500, "", "image input is not supported"}, {400, "", "Unsupported MIME type: x/y"},
			{404, "", "No endpoints found that support image input"}, {400, "", "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes"},
		},
		llm.KindUnknownModel: {
			{404, "model_not_found", "no"}, {404, "not_found_error", "model: claude-0"}, {404, "DeploymentNotFound", "no"},
			{404, "404", "models/gemini-0 is not found for API version v1beta"}, {404, "", `model "x" not found, try pulling it first`},
		},
		llm.KindOther: {
			{400, "", "Unknown model revision"}, {400, "", "Provisioned throughput is required"}, {501, "", "no"}, {404, "", "Not Found"},
			{400, "", "max_tokens is too large: 100000. This model supports at most 16384 completion tokens."},
			{400, "", "max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens"},
			{400, "", "Invalid 'tools[0].function.name': string too long. Expected a string with maximum length 64."},
			{400, "", "Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum length 40."},
			{400, "", "Invalid schema for function 'get_rate_limit_image'"},
		},
	} {
		for _, e := range errs {
			if got := llm.KindOf(fmt.Errorf("mine: %w", &llm.Error{Status: e.status, Code: e.code, Message: e.message})); got != want {
				t.Errorf("%v: got %q, want %q", e, got, want)
			}
		}
	}
}

func TestKindOfOtherErrors(t *testing.T) {
	for err, want := range map[error]llm.ErrorKind{
		nil:                                 llm.KindOther,
		context.Canceled:                    llm.KindOther,
		errors.New("oops"):                  llm.KindOther,
		errors.New("prompt is too long"):    llm.KindTooLong,
		errors.New("429 Too Many Requests"): llm.KindRateLimit,
		llm.ErrIncomplete:                   llm.KindOverloaded,
		context.DeadlineExceeded:            llm.KindOverloaded,
		&net.OpError{Op: "dial", Err: errors.New("no")}: llm.KindOverloaded,
		&llm.Error{Status: 429, Kind: llm.KindFiltered}: llm.KindFiltered,
	} {
		if got := llm.KindOf(err); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
