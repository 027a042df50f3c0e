package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/session"
)

const serverName = "endpoint"

// A visit is a connection under the right token.
type visit struct {
	*session.Session
	host     *host.Host
	protocol string
}

// OfferAll returns opts with every kind of question offered, and none granted. Some
// servers list a tool only to a client that could answer it, so a lock is made and
// checked with what the gateway and the chat offer.
func OfferAll(opts host.Options) host.Options {
	opts.Handlers.Elicitation = elicitation.DeclineAll()
	opts.Handlers.Sampling = sampling.Handler{Tools: true, Sample: func(context.Context, *sampling.Request) (*mcp.CreateMessageResult, error) {
		return nil, sampling.ErrDeclined
	}}
	if opts.Roots == nil {
		opts.Roots = []string{}
	}
	return opts
}

func (p *prober) enter(ctx context.Context, route Route) (*visit, finding) {
	h, err := host.New(OfferAll(host.Options{Info: p.Info, Logger: p.Logger, Servers: []host.Server{{
		Name: serverName, URL: p.URL, Transport: route.Transport, Protocol: route.Protocol, Required: true,
		Auth:        host.Auth{Token: p.Token, AllowHTTP: true},
		Supervision: session.Supervision{MaxRestarts: -1},
	}}}))
	if err != nil {
		return nil, finding{Failed, err.Error()}
	}
	s, err := h.Connect(ctx, nil)
	if err != nil {
		h.Close()
		return nil, judge(err)
	}
	info := s.Status()[0].Info
	return &visit{s, h, info.Protocol}, finding{OK, strings.TrimSpace(info.Server.Name + " " + info.Server.Version)}
}

// checkTools takes a lock of the endpoint itself, or that of a gateway's config,
// whose tools are served under their aliases.
func (p *prober) checkTools(v *visit) finding {
	served, drift := v.Pin(nil)
	if status := v.Status()[0]; len(drift.Unchecked) > 0 {
		return judge(errors.Join(append([]error{errors.New("the tools could not be listed"), status.Err}, status.Problems...)...))
	}
	if p.Lock == nil {
		return finding{Skipped, "no lock file was given"}
	}
	if p.pinnedProtocol == "" {
		p.pinnedProtocol = v.protocol
	}
	var faults []string
	hashed := 0
	for _, pin := range slices.Sorted(maps.Keys(p.Lock.Tools)) {
		server, tool, _ := strings.Cut(pin, ":")
		own, aliased := serverName+":"+tool, serverName+":"+session.Alias(server, tool)
		switch hash, ok := served.Tools[own]; {
		case ok && v.protocol == p.pinnedProtocol: // another revision has other fields
			if hashed++; hash != p.Lock.Tools[pin] {
				faults = append(faults, "changed "+tool)
			}
			fallthrough
		case ok:
			delete(served.Tools, own)
		case served.Tools[aliased] != "":
			delete(served.Tools, aliased)
		default:
			faults = append(faults, "missing "+tool)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(served.Tools)) {
		faults = append(faults, "not pinned "+strings.TrimPrefix(name, serverName+":"))
	}
	switch n := len(p.Lock.Tools); {
	case len(faults) > 0:
		return finding{Failed, strings.Join(faults, ", ")}
	case hashed < n:
		return finding{OK, fmt.Sprintf("%d as pinned, by name", n)}
	default:
		return finding{OK, fmt.Sprintf("%d as pinned, by definition", n)}
	}
}

func (p *prober) checkCall(ctx context.Context, v *visit) finding {
	if p.Tool == "" {
		return finding{Skipped, "no tool was named"}
	}
	tool, err := v.Tool(serverName + ":" + p.Tool)
	if server, name, qualified := strings.Cut(p.Tool, ":"); err != nil && qualified {
		tool, err = v.Tool(serverName + ":" + session.Alias(server, name))
	}
	if err != nil {
		return finding{Failed, fmt.Sprintf("there is no tool %q", p.Tool)}
	}
	if hints := tool.Annotations; !p.Harmless && (hints == nil || hints.ReadOnlyHint == nil || !*hints.ReadOnlyHint) {
		return finding{Failed, fmt.Sprintf("%s was not called: it is not marked read-only, and --harmless was not given", tool.Name)}
	}
	switch r := v.Call(ctx, tool.QualifiedName, p.Arguments); r.Outcome {
	case client.OK:
		return finding{OK, tool.Name}
	case client.ToolError:
		return finding{Failed, fmt.Sprintf("%s: %.500s", tool.Name, strings.ReplaceAll(r.Text(), p.Token, "[redacted]"))}
	default:
		return judge(r.Err)
	}
}
