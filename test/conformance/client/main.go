// Client is the program that the official conformance suite tests. It uses the
// public API as any host would: it connects to the URL in its last argument,
// logs in if it must, and uses everything that the server lists.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
)

// A scenario is what the suite says about this run.
type scenario struct {
	name         string
	ClientID     string     `json:"client_id"`
	ClientSecret string     `json:"client_secret"`
	PrivateKey   string     `json:"private_key_pem"`
	Issuer       string     `json:"issuer"`
	WorkloadJWT  string     `json:"valid_jwt"`
	IDPIssuer    string     `json:"idp_issuer"`
	IDPClientID  string     `json:"idp_client_id"`
	IDToken      string     `json:"idp_id_token"`
	ToolCalls    []toolCall `json:"toolCalls"`
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: client URL")
	}
	url := args[len(args)-1]
	s := scenario{name: os.Getenv("MCP_CONFORMANCE_SCENARIO")}
	if data := os.Getenv("MCP_CONFORMANCE_CONTEXT"); data != "" {
		if err := json.Unmarshal([]byte(data), &s); err != nil {
			return fmt.Errorf("MCP_CONFORMANCE_CONTEXT: %w", err)
		}
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	credentials, err := newCredentials(url, s, logger)
	if err != nil {
		return err
	}
	// The revision is not pinned, so every scenario also tests its detection.
	c, err := client.Connect(ctx, client.Endpoint{URL: url, HTTPClient: credentials.HTTPClient()}, &client.Options{
		Name:        "suite",
		Info:        mcp.Implementation{Name: "patchbay-conformance", Version: "1.0.0"},
		Handlers:    handlers(),
		Fingerprint: credentials.Fingerprint,
		Logger:      logger,
		// The suite runs all scenarios at once, and its slowness is not silence.
		Limits: client.Limits{Probe: 20 * time.Second},
	})
	if err != nil {
		return err
	}
	defer c.Close()
	return errors.Join(useTools(ctx, c, s), useResources(ctx, c), usePrompts(ctx, c), useSkills(ctx, c, s))
}

// handlers play a person who accepts every form with its defaults, and a model.
func handlers() client.Handlers {
	return client.Handlers{
		Elicitation: elicitation.Handler{Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) {
			return elicitation.Answer{Action: elicitation.Accept}, nil
		}},
		Roots: roots.Handler{List: func(context.Context, mcp.Origin) ([]mcp.Root, error) { return nil, nil }},
		Sampling: sampling.Handler{Sample: func(context.Context, *sampling.Request) (*mcp.CreateMessageResult, error) {
			return nil, &mcp.Error{Code: -1, Message: "this host has no model"}
		}},
	}
}
