package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func (c *chat) listServers(context.Context, string) error {
	statuses := c.session.Status()
	if len(statuses) == 0 {
		c.ui.Note("The config has no server.")
	}
	var rows [][]styled.Text
	for _, s := range statuses {
		about := strings.TrimSpace(s.Info.Server.Name + " " + s.Info.Server.Version)
		if s.Restarts > 0 {
			about += ", " + count(s.Restarts, "restart")
		}
		rows = append(rows, []styled.Text{styled.Bold.Line(s.Name), stateText(s.State),
			styled.Plain.Line(count(s.Tools, "tool")), styled.Dim.Line(s.Info.Protocol), styled.Dim.Line(gist(about))})
	}
	for i, line := range styled.Columns(rows, c.ui.Width()) {
		s := statuses[i]
		c.ui.Print(line)
		c.ui.Print(trouble(s.Name, s.State, errors.Join(append([]error{s.Err}, s.Problems...)...))...)
	}
	return nil
}

func stateText(state session.State) styled.Text {
	style := styled.Yellow
	switch state {
	case session.Ready, session.Idle:
		style = styled.Green
	case session.Failed, session.Parked:
		style = styled.Red
	}
	return style.Line(strings.ReplaceAll(string(state), "_", " "))
}

// trouble says what is wrong with a server, and what the user can do about it.
func trouble(server string, state session.State, err error) (lines []styled.Text) {
	if err != nil {
		lines = styled.Dim.Block(err.Error()).Lines()
	}
	switch state {
	case session.NeedsLogin:
		lines = append(lines, styled.Plain.Linef("/login %s logs you in.", server))
	case session.Parked:
		lines = append(lines, styled.Plain.Linef("/restart %s tries again.", server))
	}
	return styled.Indent(lines, "  ", "  ")
}

// watchServers reports the servers that are not well, now and until stop is called.
func (c *chat) watchServers(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	events := c.session.Events(ctx)
	reported := map[string]session.State{}
	report := func(server string, state session.State, err error) {
		well := state == session.Ready || state == session.Idle
		last, unwell := reported[server]
		if state == last || well && !unwell || state == session.Stopped {
			return
		}
		if reported[server] = state; well {
			delete(reported, server)
		}
		c.ui.Note(append([]styled.Text{styled.Bold.Line(server) + ": " + stateText(state)}, trouble(server, state, err)...)...)
	}
	for _, s := range c.session.Status() {
		report(s.Name, s.State, s.Err)
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for e := range events {
			switch {
			case e.Kind == session.StateChanged && e.State != session.Connecting:
				report(e.Server, e.State, e.Err)
			case e.Kind == session.Log && serious(e.Log.Level):
				text := string(e.Log.Data)
				_ = json.Unmarshal(e.Log.Data, &text) // what is not a string is shown as JSON
				c.ui.Note(styled.Dim.Linef("%s logs (%s): %s", e.Server, e.Log.Level, gist(text)))
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func serious(level mcp.LogLevel) bool {
	return level != mcp.LogDebug && level != mcp.LogInfo && level != mcp.LogNotice
}

func (c *chat) serverNames() (names []string) {
	for _, s := range c.session.Status() {
		names = append(names, s.Name)
	}
	return names
}

func (c *chat) restart(ctx context.Context, server string) error {
	defer c.board.busy("Restarting " + server)()
	if err := c.session.Restart(ctx, server); err != nil {
		return err
	}
	c.ui.Print(styled.Plain.Linef("Restarted %s.", server))
	return nil
}

func (c *chat) login(ctx context.Context, server string) error {
	for _, s := range c.session.Status() {
		if server == "" && s.State == session.NeedsLogin {
			server = s.Name
		}
	}
	if server == "" {
		return errors.New("no server is waiting for a login; name one to log in anew")
	}
	defer c.board.busy("Waiting for the login")()
	err := c.host.Login(ctx, "", server, auth.Loopback(func(_ context.Context, url string) error {
		c.ui.Note(styled.Plain.Linef("To log in to %s, visit:", server), styled.Underline.Line(url))
		if c.ui.Attended() {
			_ = auth.OpenBrowser(ctx, url) // the address is on the screen
		}
		return nil
	}))
	if err != nil {
		return err
	}
	c.ui.Print(styled.Plain.Linef("Logged in to %s.", server))
	return nil
}

func (c *chat) logout(ctx context.Context, server string) error {
	if err := c.host.Logout(ctx, "", server); err != nil {
		return err
	}
	c.ui.Print(styled.Plain.Linef("Logged out of %s.", server))
	return nil
}
