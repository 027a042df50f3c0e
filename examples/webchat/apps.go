package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session/apps"
)

type openedApp struct {
	App     *apps.App `json:"app"`
	Sandbox string    `json:"sandbox"`
}

func (s *site) openApp(req *http.Request, user string, _ none) (openedApp, error) {
	sess, release, err := s.threads.Session(req.Context(), user)
	if err != nil {
		return openedApp{}, err
	}
	defer release()
	app, err := apps.Open(req.Context(), sess, req.FormValue("tool"))
	return openedApp{app, cmp.Or(s.appsURL, "http://"+net.JoinHostPort(hostname(req), s.appsPort))}, err
}

// frameSource says where the page may load a sandbox from. The port is left open,
// since the page may outlive this replica.
func (s *site) frameSource(req *http.Request) string {
	if strings.Contains(hostname(req), ":") {
		return cmp.Or(s.appsURL, "http:") // a policy cannot name an IPv6 address
	}
	return cmp.Or(s.appsURL, "http://"+hostname(req)+":*")
}

type appRequest struct {
	Tool   string          `json:"tool"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Answer *apps.Answer    `json:"answer"` // from the page, which asked the person
}

type appResponse struct {
	Result   json.RawMessage `json:"result,omitzero"`
	Error    *mcp.Error      `json:"error,omitzero"`
	Question string          `json:"question,omitzero"` // JSON as text, so that the page rounds no number
}

func (s *site) forwardApp(req *http.Request, user string, in appRequest) (out appResponse, err error) {
	sess, release, err := s.threads.Session(req.Context(), user)
	if err != nil {
		return out, err
	}
	defer release()
	out.Result, err = apps.Forward(req.Context(), sess, in.Tool, in.Method, in.Params, in.Answer)
	if question, ok := errors.AsType[*apps.Question](err); ok {
		text, err := json.Marshal(question)
		return appResponse{Question: string(text)}, err
	}
	switch {
	case errors.As(err, &out.Error):
	case errors.Is(err, client.ErrRefused), errors.Is(err, client.ErrUnknownTool), errors.As(err, new(*mcp.ValidationError)):
		out.Error = mcp.Errorf(mcp.CodeInvalidParams, "%v", err)
	default:
		return out, err
	}
	return out, nil
}
