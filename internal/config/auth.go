package config

import (
	"cmp"
	"fmt"
	"strings"
)

func (e *entry) authKeys() table {
	a := &e.Auth
	return table{
		"token":             assign(&a.Token, value.text),
		"clientId":          assign(&a.ClientID, value.text),
		"clientSecret":      assign(&a.ClientSecret, value.text),
		"clientName":        assign(&a.ClientName, value.text),
		"clientMetadataUrl": assign(&a.ClientMetadataURL, value.name),
		"clientCredentials": assign(&a.ClientCredentials, value.boolean),
		"privateKeyFile":    assign(&a.PrivateKeyFile, value.ownPath),
		"keyId":             assign(&a.KeyID, value.text),
		"issuer":            assign(&a.Issuer, value.name),
		"redirectUrl":       assign(&a.RedirectURL, value.name),
		"redirectUri":       assign(&a.RedirectURL, value.name),
		"callbackPort": func(v value) {
			a.RedirectURL = cmp.Or(a.RedirectURL, fmt.Sprintf("http://localhost:%d/callback", v.count()))
		},
		"allowHttp":  assign(&a.AllowHTTP, value.boolean),
		"assumePkce": assign(&a.AssumePKCE, value.boolean),
		"resource":   e.readResource,
		"scopes":     e.readScopes,
		"scope":      e.readScopes,

		"dpop":                 assign(&a.DPoP, value.boolean),
		"workloadTokenFile":    assign(&a.WorkloadTokenFile, value.ownPath),
		"identityProvider":     assign(&a.IdentityProvider, value.name),
		"identityClientId":     assign(&a.IdentityClientID, value.text),
		"identityClientSecret": assign(&a.IdentityClientSecret, value.text),
		"idTokenFile":          assign(&a.IDTokenFile, value.ownPath),
	}
}

func (e *entry) readScopes(v value) {
	if v.kind() == '"' {
		e.Auth.Scopes = strings.Fields(v.text())
	} else {
		e.Auth.Scopes = v.texts()
	}
}

func (e *entry) readResource(v value) {
	switch text := v.scalar(); text {
	case "false":
		e.Auth.OmitResource = true
	case "true":
	case "":
		v.failServer("expected false or a URI")
	default:
		e.Auth.ResourceIndicator = text
	}
}

// readAuth reads our own section. Other hosts have one of the same name, so
// what is not understood there fails this server alone.
func (e *entry) readAuth(v value) {
	keys := e.authKeys().inAnySpelling(v)
	switch {
	case v.word() == "oauth": // the default anyway
	case v.kind() != '{':
		v.failServer(`expected an object, such as {"token": "${TOKEN}"}`)
	default:
		keys["type"] = func(value) {} // follows from the other keys
		v.each(keys, func(m value) {
			m.failServer("unknown key; the keys here are %s", strings.Join(e.authKeys().names(), ", "))
		})
	}
}

// readOAuth reads the section that most other hosts have.
func (e *entry) readOAuth(v value) {
	if v.kind() == '{' {
		v.tolerant(e.authKeys().inAnySpelling(v), nil)
	}
}
