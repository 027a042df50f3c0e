// Package config reads config files: Patchbay's own settings, and the servers
// in the files of other hosts. It stands behind host.LoadConfig, whose types
// document what each setting means. docs/config.md lists the keys.
//
// A file is decoded to a tree of values that know their place (format.go,
// value.go). Tables of keys read that tree (keys.go), so a new setting is a
// field here and a line in a table. What is particular to other hosts is in
// dialect.go, foreign.go and restrict.go.
package config

import (
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/rest"
	"github.com/patchbay/patchbay/session"
)

// Options says what the variables in a file stand for, as host.ConfigOptions does.
type Options struct {
	Workspace string
	LookupEnv func(name string) (value string, ok bool)
	Input     func(Input) (string, error)
	// Check, if set, judges each enabled server. Its error fails that server, at
	// its place in the file.
	Check func(Server) error
}

// An Input is a value that a VS Code file leaves to be asked for.
type Input struct {
	ID, Description, Default string
	Choices                  []string
	Password                 bool
}

// A File is what a config file says.
type File struct {
	Servers     []Server
	Limits      client.Limits
	Supervision session.Supervision
	Policy      session.Policy
	Audit       session.Audit
	ToolBudget  session.ToolBudget
	Guard       *client.Guard
	Roots       []string

	PinFile, AuditFile, StoreDir string

	UserPolicies []UserPolicy // for a gateway
}

// A Server is a Session's server, and what only a Host knows of it.
type Server struct {
	session.Server
	Auth             Auth
	REST             *rest.API
	Roots            []string
	Disabled, Shared bool
}

// Auth has the fields of host.Auth in their order, and is converted to it.
type Auth struct {
	Token, RedirectURL                                            string
	Scopes                                                        []string
	Issuer, ClientID, ClientSecret, ClientMetadataURL, ClientName string
	ClientCredentials                                             bool
	PrivateKeyFile, KeyID                                         string
	AllowHTTP, AssumePKCE                                         bool
	ResourceIndicator                                             string
	OmitResource, DPoP                                            bool
	WorkloadTokenFile                                             string
	IdentityProvider, IdentityClientID, IdentityClientSecret      string
	IDTokenFile                                                   string
}

// Load reads a file. The error joins an [*Error] for each mistake in it. What
// keeps just one server from running goes into that server's Err.
func Load(path string, opts Options) (File, error) {
	text, err := readSource(path)
	if err != nil {
		return File{}, err
	}
	return load(text, opts)
}
