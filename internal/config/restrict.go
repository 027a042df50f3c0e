package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Other hosts' restrictions are read here. Each is honoured, or fails the
// servers that it is about. None is dropped.

// switchedOff reports whether a list of servers in the file v, or in its
// project, leaves this one out.
func (e *entry) switchedOff(v, project value) bool {
	listed := func(list value) bool {
		return slices.ContainsFunc(list.anyElements(), func(item value) bool {
			name := cmp.Or(item.member("serverName"), item)
			if name.kind() == '{' {
				e.failAt(item, "Patchbay picks servers by name, and cannot tell whether this rule is about %q", e.Name)
			}
			return strings.EqualFold(strings.TrimSpace(name.word()), e.Name)
		})
	}
	mcp := v.member("mcp")
	for _, list := range []value{mcp.member("excluded"), v.member("mcp.excluded"), v.member("excludeMCPServers"),
		project.member("disabledMcpServers"), v.member("disabledMcpServers"), v.member("disabledMcpjsonServers"), v.member("deniedMcpServers")} {
		if listed(list) {
			return true
		}
	}
	for _, list := range []value{mcp.member("allowed"), v.member("mcp.allowed"), v.member("allowMCPServers"), v.member("allowedMcpServers")} {
		if list.kind() != 'n' && !listed(list) && e.Err == nil {
			return true
		}
	}
	return v.member("admin").member("mcp").member("enabled").word() == "false" ||
		v.member("chat.mcp.enabled").word() == "false" || v.member("chat.mcp.access").word() == "none"
}

var outsideToolName = regexp.MustCompile(`[^\w-]`)

// readFileRules applies the rules about tools that stand outside the server's entry.
func (e *entry) readFileRules(root value) {
	server := outsideToolName.ReplaceAllString(e.Name, "_")
	e.readClaudeRules(root.member("permissions"), "mcp__"+server)
	e.readZedRules(root.member("agent"))
	switch root.file.dialect {
	case gemini:
		for _, name := range slices.Concat(root.member("tools").member("exclude").anyElements(), root.member("excludeTools").anyElements()) {
			for _, prefix := range []string{"", server + "__", "mcp_" + server + "_"} {
				var r toolRules
				r.addQualified(prefix, name.word(), func() effect { return deny })
				e.restrict(name, r)
			}
		}
	case opencode:
		e.readOpencodeRules(root, server+"_")
	}
}

func (e *entry) readClaudeRules(permissions value, server string) {
	for i, key := range []string{"ask", "deny"} {
		for _, rule := range permissions.member(key).anyElements() {
			pattern, _, _ := strings.Cut(rule.word(), "(")
			if pattern == server {
				pattern += "__*"
			}
			var r toolRules
			r.addQualified(server+"__", pattern, func() effect { return ask + effect(i) })
			e.restrict(rule, r)
		}
	}
}

func (e *entry) readOpencodeRules(root value, prefix string) {
	var r toolRules
	add := func(pattern string, v value) { r.addQualified(prefix, pattern, func() effect { return e.effect(v) }) }
	for _, scope := range []value{root, root.member("agent").member(cmp.Or(root.member("default_agent").word(), "build"))} {
		permission := scope.member("permission")
		if permission.kind() == '"' {
			add("*", permission)
		}
		for _, m := range slices.Concat(scope.member("tools").anyMembers(), permission.anyMembers()) {
			add(m.key, m)
		}
		for _, rule := range scope.member("permissions").anyElements() {
			// A server's tool has no resource, so a rule that allows some must not allow it.
			if resource := rule.member("resource").word(); resource == "" || resource == "*" || rule.member("effect").word() != "allow" {
				add(rule.member("action").word(), rule.member("effect"))
			}
		}
	}
	e.restrict(root, r)
}

func (e *entry) readZedRules(agent value) {
	var r toolRules
	profile := agent.member("profiles").member(agent.member("default_profile").word())
	if profile.member("enable_all_context_servers").word() == "false" {
		r.add("*", deny)
	}
	for _, tool := range profile.member("context_servers").member(e.Name).member("tools").anyMembers() {
		r.add(quoteName.Replace(tool.key), e.effect(tool))
	}
	e.restrict(profile, r)

	r = toolRules{}
	permissions := agent.member("tool_permissions")
	r.add("*", e.effect(permissions.member("default")))
	for _, tool := range permissions.member("tools").anyMembers() {
		if name, ok := strings.CutPrefix(tool.key, "mcp:"+e.Name+":"); ok && tool.member("default").kind() != 'n' {
			r.add(quoteName.Replace(name), e.effect(tool.member("default")))
		}
	}
	e.restrict(permissions, r)
}

// readEntryRules applies the rules in the server's own entry.
func (e *entry) readEntryRules(v value) {
	for _, m := range v.members() {
		switch nearestKey(m.key, []string{"includeTools", "enabledTools", "allowedTools", "excludeTools", "disabledTools", "blockedTools", "deniedTools"}, 0) {
		case "":
		case "includeTools", "enabledTools", "allowedTools":
			e.listTools(m, deny, allow)
		default:
			e.listTools(m, allow, deny)
		}
	}
	var r toolRules
	if mode := v.member("default_tools_approval_mode"); mode.word() == "writes" {
		e.Policy.ApproveMutating = true
	} else {
		r.add("*", e.effect(mode))
	}
	tools := v.member("tools")
	for _, tool := range tools.anyMembers() {
		r.add(quoteName.Replace(tool.key), e.toolEffect(tool))
	}
	if list := tools.anyElements(); len(list) > 0 && list[0].kind() == '{' {
		for _, tool := range list {
			r.add(quoteName.Replace(tool.member("name").word()), e.toolEffect(tool))
		}
	} else if tools.kind() == '[' {
		e.listTools(tools, deny, allow)
	}
	e.restrict(tools, r)

	if sandbox := v.member("sandboxEnabled"); sandbox.kind() != 'n' && sandbox.boolean() {
		sandbox.failServer("Patchbay has no sandbox, and does not run this server without one: make its command start one, and remove this key")
	}
}

// listTools applies a list of tools' names, and another effect to all the rest.
func (e *entry) listTools(list value, rest, listed effect) {
	if list.kind() == 'n' {
		return
	}
	var r toolRules
	r.add("*", rest)
	for _, pattern := range listOf(list, value.namePattern) {
		r.add(pattern, listed)
	}
	e.restrict(list, r)
}

// toolEffect reads the settings of one tool.
func (e *entry) toolEffect(tool value) effect {
	if tool.word() == "false" || tool.member("disabled").word() == "true" {
		return deny
	}
	strictest := allow
	for _, key := range []string{"enabled", "approval_mode", "permission_policy", "org_max_permission"} {
		strictest = max(strictest, e.effect(tool.member(key)))
	}
	return strictest
}
