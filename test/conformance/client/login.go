package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/patchbay/patchbay/auth"
)

func newCredentials(url string, s scenario, logger *slog.Logger) (*auth.Client, error) {
	opts := auth.Options{
		Resource:          url,
		Browser:           auth.Loopback(visit),
		ClientID:          s.ClientID,
		ClientSecret:      s.ClientSecret,
		Issuer:            s.Issuer,
		ClientCredentials: strings.HasPrefix(s.name, "auth/client-credentials-"),
		Logger:            logger,
	}
	// This scenario compares the client ID with a fixed URL. Others would fetch it.
	if s.name == "auth/basic-cimd" {
		opts.ClientMetadataURL = "https://conformance-test.local/client-metadata.json"
	}
	if s.WorkloadJWT != "" {
		opts.WorkloadToken = func(context.Context) (string, error) { return s.WorkloadJWT, nil }
	}
	if s.IDToken != "" {
		opts.Enterprise = &auth.Enterprise{
			Issuer: s.IDPIssuer, ClientID: s.IDPClientID, IDToken: func(context.Context) (string, error) { return s.IDToken, nil },
		}
	}
	if s.PrivateKey != "" {
		var err error
		if opts.PrivateKey, err = auth.ParsePrivateKey([]byte(s.PrivateKey)); err != nil {
			return nil, err
		}
	}
	return auth.New(opts)
}

// visit is the browser. The suite's login page redirects at once.
func visit(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the login page answers %s", resp.Status)
	}
	return nil
}
