package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// idle is how long a user's Session outlasts its use. It is shorter than a rest.
const idle = time.Second

// A service is what a company builds on a Host: threads in files, whose model
// writes scripts, and a gateway. Each user has a server process of their own.
type service struct {
	config  host.Options
	host    *host.Host
	folder  string
	threads *thread.Threads
	gateway *gateway.Gateway
	web     *httptest.Server

	turns, visits, reloads atomic.Int64
}

func (s *service) open() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.config = host.Options{
		Servers: []host.Server{{Name: "work", Command: self, Env: map[string]string{roleVariable: "stdio"}, Required: true}},
		Policy:  session.Policy{Approve: []string{"work:report"}},
	}
	if s.host, err = host.New(s.config); err != nil {
		return err
	}
	if s.folder, err = os.MkdirTemp("", "soak"); err != nil {
		return err
	}
	files, storeErr := store.OpenDir(s.folder)
	code, codeErr := codemode.New(codemode.Options{})
	if err := errors.Join(storeErr, codeErr); err != nil {
		return err
	}
	s.threads, err = thread.New(s.host, thread.Options{
		Store: files, Pool: host.PoolOptions{IdleTime: idle},
		Agent: agent.Options{Provider: scripter{}, Tools: []agent.Tool{code}},
	})
	if err != nil {
		return err
	}
	s.gateway, err = gateway.New(s.host, gateway.Options{
		Identify:      func(r *http.Request) (gateway.User, error) { return gateway.User{ID: r.Header.Get("User")}, nil },
		ApprovalForms: true, Limits: gateway.Limits{Idle: idle},
	})
	if err == nil {
		s.web = httptest.NewServer(s.gateway)
	}
	return err
}

// close also takes a service that has opened only in part.
func (s *service) close() {
	if s.gateway != nil {
		s.gateway.Close()
		s.web.Close()
	}
	if s.threads != nil {
		s.threads.Close()
	}
	if s.host != nil {
		s.host.Close()
	}
	_ = os.RemoveAll(s.folder)
}

// A scripter is a model that has a script pass the user's text through each tool,
// and answers with what comes of that.
type scripter struct{}

func (scripter) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == llm.RoleTool {
		return mcptest.NewModel(mcptest.Say(last.Parts[0].ToolResult.Text())).Generate(ctx, req, onDelta)
	}
	script, err := json.Marshal(map[string]string{"code": fmt.Sprintf(`let text = %q
		for (const tool of [tools.work__echo, tools.work__report, tools.work__ask]) text = await tool({text})
		return text`, last.Text())})
	if err != nil {
		return nil, err
	}
	return mcptest.NewModel(mcptest.CallTool("run_code", string(script))).Generate(ctx, req, onDelta)
}

// converse takes a new user through some turns, and erases them. Each turn waits
// for an approval and then a form, so its script is replayed twice.
func (s *service) converse(ctx context.Context) error {
	key := thread.Key{User: fmt.Sprint("user ", s.turns.Load()), ID: "chat"}
	for range 1 + rand.N(4) {
		text := fmt.Sprintf("turn %d.", s.turns.Add(1))
		res, err := s.threads.Send(ctx, key, llm.User(text), func(agent.Event) {})
		for _, action := range []elicitation.Action{elicitation.Accept, elicitation.Decline} {
			if err != nil || res.Suspension == nil {
				return errors.Join(fmt.Errorf("%s did not wait for its question: %q", text, res.Text), err)
			}
			res, err = s.threads.Answer(ctx, key, map[string]elicitation.Answer{res.Suspension.Questions[0].ID: {Action: action}}, nil)
		}
		if err != nil || !strings.Contains(res.Text, text) {
			return errors.Join(fmt.Errorf("%s ended with %q", text, res.Text), err)
		}
	}
	return s.threads.Erase(ctx, key.User)
}

// visit is a new user's client at the gateway, in either era. It calls each tool
// while the gateway reloads, and leaves with a call under way.
func (s *service) visit(ctx context.Context) error {
	user := fmt.Sprint("visitor ", s.visits.Add(1))
	endpoint := client.Endpoint{URL: s.web.URL + "/mcp", Header: http.Header{"User": {user}}}
	c, err := client.Connect(ctx, endpoint, &client.Options{
		Protocol: pick([]string{"2025-11-25", "2026-07-28"}),
		Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: agree}},
	})
	if err != nil {
		return err
	}
	defer c.Close()
	c.Start(ctx, "work__hang", nil)
	for _, tool := range workTools {
		if result := c.Call(ctx, "work__"+tool, arguments{user}, client.WithTimeout(patience)); result.Text() != user {
			return fmt.Errorf("%s through the gateway: %s: %.200s", tool, result.Outcome, result.Text())
		}
	}
	return nil
}

// agree ticks a form's one box: the gateway's approval, or the server's question.
func agree(_ context.Context, form *elicitation.Form) (elicitation.Answer, error) {
	return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{form.Fields[0].Name: true}}, nil
}

// reload changes the policy, in a way that touches no call.
func (s *service) reload(context.Context) error {
	config := s.config
	config.Policy.Deny = []string{fmt.Sprint("unused", s.reloads.Add(1))}
	return s.gateway.Reload(config, nil)
}
