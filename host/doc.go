// Package host is the front door of Patchbay. A [Host] knows a set of servers,
// from code or from a config file, and opens Sessions on them: one for a
// desktop program, or one for each user of a service.
//
// The Host owns what Sessions have in common: the connections to shared
// servers, the store of logins and remembered catalogues, the operator's policy
// and the audit log. What a Session can do is in package session.
package host
