package upstream

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// An alias is "server__tool" where that is legal and can be read only one way.
// Otherwise both names are cleaned and cut, and a hash of the originals is
// added. It depends on nothing but the two names, so adding a server or a tool
// never renames another, and Sessions can share a server's catalogue.
const (
	aliasMax       = 64
	aliasSeparator = "__"
	hashMark       = "_x"
	hashDigits     = 10
	maxCutServer   = 20
)

// Alias returns the name under which models know a server's tool or prompt.
func Alias(server, name string) string { return alias(server, name, 0) }

// AliasPrefix returns what stands for the server in an alias, and whether name has
// the form of one.
func AliasPrefix(name string) (prefix string, ok bool) {
	prefix, _, ok = strings.Cut(name, aliasSeparator)
	return prefix, ok
}

// alias returns a tool's name for models. A salt above zero gives another one,
// for the day that two hashes meet.
func alias(server, tool string, salt int) string {
	plain := server + aliasSeparator + tool
	// A name that looks hashed is hashed too, so that no server can take
	// another's alias by spelling it out.
	if salt == 0 && len(plain) <= aliasMax && server == cleanServer(server) &&
		tool != "" && tool == clean(tool) && !looksHashed(plain) {
		return plain
	}
	sum := sha256.Sum256([]byte(strconv.Itoa(salt) + ":" + server + ":" + tool))
	suffix := hashMark + hex.EncodeToString(sum[:hashDigits/2])
	stem := cutServer(server) + aliasSeparator + clean(tool)
	return stem[:min(len(stem), aliasMax-len(suffix))] + suffix
}

// AliasPrefixes returns what can stand before the first separator in the
// aliases of a server's tools.
func AliasPrefixes(server string) []string {
	cut := cutServer(server)
	if cut != server && server == cleanServer(server) {
		return []string{cut, server}
	}
	return []string{cut}
}

func clean(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// cleanServer also removes what would make the separator ambiguous.
func cleanServer(name string) string {
	name = clean(name)
	for strings.Contains(name, aliasSeparator) {
		name = strings.ReplaceAll(name, aliasSeparator, "_")
	}
	if name = strings.TrimSuffix(name, "_"); name == "" {
		return "server"
	}
	return name
}

func cutServer(name string) string {
	name = cleanServer(name)
	return strings.TrimSuffix(name[:min(len(name), maxCutServer)], "_")
}

func looksHashed(name string) bool {
	i := len(name) - hashDigits
	return i > 0 && strings.HasSuffix(name[:i], hashMark) && strings.Trim(name[i:], "0123456789abcdef") == ""
}
