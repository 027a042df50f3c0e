package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

const (
	loginKey = "patchbay-login"
	// A client accepts a link when its user opens it, not when they are done. Its
	// request waits so long for that, which is less than clients commonly do.
	loginWait = 45 * time.Second
	loginPoll = 250 * time.Millisecond
)

// offersLogin reports whether the desk's user can be given a link for an upstream.
// The logins of the operator and of shared servers are no user's to make.
func (d *desk) offersLogin(server string) bool {
	return d.logins != nil && d.user.ID != "" && !d.status(server).Shared
}

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// withLoginTools adds a tool for each upstream that needs a login. Its own tools
// are unknown until then, so a client would have nothing to call.
func (d *desk) withLoginTools(all []*tool) []*tool {
	for _, s := range d.session.Status() {
		if s.State != session.NeedsLogin || !d.offersLogin(s.Name) {
			continue
		}
		name := fmt.Sprintf("%.48s__login", notInToolName.ReplaceAllString(s.Name, "_"))
		for slices.ContainsFunc(all, func(t *tool) bool { return t.def.Name == name }) {
			name += "_"
		}
		all = append(all, &tool{kind: loginTool, target: target{owner: s.Name}, def: mcp.Tool{
			Name:        name,
			Description: fmt.Sprintf("Get a link for the user to log in to the server %q. Its tools can be used after that.", s.Name),
			InputSchema: json.RawMessage(`{"type":"object","properties":{}}`),
		}})
	}
	return all
}

// logIn serves a login tool.
func (d *desk) logIn(ctx context.Context, req *request, server string) (*mcp.CallToolResult, error) {
	earlier, err := readRound(req.State())
	if err != nil {
		return nil, err
	}
	d.awaitLogin(ctx, req, server, earlier.Link)
	if d.status(server).State != session.NeedsLogin {
		d.catalog.tools.refresh(ctx)
		return textResult(fmt.Sprintf("The user is logged in to the server %q.", server), false), nil
	}
	out := d.askLogin(ctx, req, server, nil)
	return out.tool, out.err
}

// ticket returns that of the desk's link for an upstream. There is only one, so
// asking again and again does not fill the store.
func (d *desk) ticket(server string) string {
	ticket, _ := d.tickets.LoadOrStore(server, rand.Text())
	return ticket.(string)
}

func (d *desk) loginLink(ctx context.Context, server string) (string, error) {
	link, err := d.logins.link(ctx, d.user.ID, server, d.ticket(server))
	if err != nil {
		d.log.Warn("could not store a login link", "error", err)
		return "", mcp.Errorf(mcp.CodeInternalError, "the server %q needs a login, and the gateway's store is not available", server)
	}
	return link, nil
}

func loginAdvice(server, link string) string {
	return fmt.Sprintf("The server %q needs the user to log in. Have them open this link, and then try again: %s", server, link)
}

// askLogin answers a request with a login link: once as a question, to a client that
// opens links, and otherwise as text.
func (d *desk) askLogin(ctx context.Context, req *request, server string, approved json.RawMessage) outcome {
	link, err := d.loginLink(ctx, server)
	if err != nil {
		return outcome{err: err}
	}
	if earlier, _ := readRound(req.State()); earlier.Login == "" { // the round has been read before
		params, _ := json.Marshal(mcp.ElicitParams{Mode: mcp.ElicitURL, URL: link, Message: fmt.Sprintf("Log in to the server %q.", server)}) // strings always encode
		forgetAnswers(req)
		if _, err := req.Ask(loginKey, mcp.InputRequest{Method: mcp.MethodElicit, Params: params}); errors.Is(err, servercore.ErrInputRequired) {
			return outcome{err: round{Login: server, Link: d.ticket(server), Approved: approved}.leave(req)}
		}
	}
	if req.Method() == mcp.MethodCallTool {
		return outcome{tool: textResult(loginAdvice(server, link), true)}
	}
	return outcome{err: mcp.Errorf(mcp.CodeInternalError, "%s", loginAdvice(server, link))}
}

// awaitLogin gives a user who has accepted the link with a ticket some time to log in.
// It then has the upstream try again, since the login may have ended on another replica.
func (d *desk) awaitLogin(ctx context.Context, req *request, server, ticket string) {
	if ticket != "" && codec.Unquote(codec.Get(req.Answers()[loginKey], "action")) == string(mcp.ElicitAccept) && d.offersLogin(server) {
		waiting, cancel := context.WithTimeout(ctx, loginWait)
		defer cancel()
		for d.logins.pending(waiting, ticket) && backoff.Sleep(waiting, loginPoll, nil) {
			continue
		}
	}
	if d.status(server).State == session.NeedsLogin {
		_ = d.session.Restart(ctx, server) // its state says how that went
	}
}
