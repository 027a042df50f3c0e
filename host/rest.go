package host

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/rest"
)

func (s *Server) validateREST() error {
	err := s.REST.Validate()
	if !reflect.DeepEqual(s.Auth, Auth{Token: s.Auth.Token, AllowHTTP: s.Auth.AllowHTTP}) {
		err = errors.New("a REST API takes a static token or headers, not OAuth")
	}
	if err != nil {
		return fmt.Errorf("server %q: %w", s.Name, err)
	}
	return nil
}

// restEndpoint makes the in-process server for a REST API, with the credentials
// that s has. Unconnected it holds nothing, so it needs no closing.
func (h *Host) restEndpoint(s Server) (client.Endpoint, error) {
	srv, err := rest.New(*s.REST, &rest.Options{
		Token: s.Auth.Token, Header: canonical(s.Header), HTTPClient: cmp.Or(s.HTTPClient, h.opts.HTTPClient), Logger: h.opts.Logger,
	})
	if err != nil {
		return client.Endpoint{}, err
	}
	return client.Endpoint{InProcess: srv}, nil
}
