// Package revision is the one table of differences among protocol revisions.
// Other code asks a Revision what it has, and never compares versions.
package revision

import (
	"slices"

	"github.com/patchbay/patchbay/mcp"
)

// Revision lists what one revision of the protocol has.
type Revision struct {
	Version string

	// Stateless marks the era without a handshake: each request carries its
	// _meta, and a server asks for input through results.
	Stateless bool

	Batches          bool // JSON-RPC batches
	VersionHeader    bool // MCP-Protocol-Version on HTTP requests
	Audio            bool // audio blocks
	Completions      bool // the completions capability; the method is older
	Hints            bool // annotations on tools, and messages in progress
	Titles           bool // titles and _meta on definitions
	Icons            bool // icons; a description and a website on an implementation
	AnyProperty      bool // a property in a tool's schema may be true or false
	URLError         bool // the error that asks for URL elicitation, and elicitation ids
	Priming          bool // an SSE event without data is understood
	ResourceLinks    bool // resource_link blocks
	StructuredOutput bool // outputSchema and structuredContent
	AnyStructured    bool // structuredContent need not be an object
	Elicitation      bool // forms
	URLElicitation   bool // URL mode, and forms with multiple choice
	SamplingTools    bool // tools in sampling, and several blocks in a message
	ErrorWithoutID   bool // an error response may lack its id
	CoreTasks        bool // tasks that the client asks for
	TaskExtension    bool // tasks that the server decides on

	ResourceNotFound int // the error code for a missing resource
}

// table runs from the newest revision to the oldest. It is never written.
var table = [...]Revision{
	{
		Version: mcp.Protocol20260728, Stateless: true, VersionHeader: true,
		Audio: true, Completions: true, ResourceLinks: true, StructuredOutput: true, AnyStructured: true,
		Elicitation: true, URLElicitation: true, SamplingTools: true, ErrorWithoutID: true, TaskExtension: true,
		Hints: true, Titles: true, Icons: true, AnyProperty: true,
		ResourceNotFound: mcp.CodeInvalidParams,
	},
	{
		Version: mcp.Protocol20251125, VersionHeader: true,
		Audio: true, Completions: true, ResourceLinks: true, StructuredOutput: true,
		Elicitation: true, URLElicitation: true, SamplingTools: true, ErrorWithoutID: true, CoreTasks: true,
		Hints: true, Titles: true, Icons: true, URLError: true, Priming: true,
		ResourceNotFound: mcp.CodeResourceNotFound,
	},
	{
		Version: mcp.Protocol20250618, VersionHeader: true,
		Audio: true, Completions: true, ResourceLinks: true, StructuredOutput: true, Elicitation: true,
		Hints: true, Titles: true,
		ResourceNotFound: mcp.CodeResourceNotFound,
	},
	{
		Version: mcp.Protocol20250326, Batches: true, Audio: true, Completions: true, Hints: true,
		ResourceNotFound: mcp.CodeResourceNotFound,
	},
	{
		Version:          mcp.Protocol20241105,
		ResourceNotFound: mcp.CodeResourceNotFound,
	},
}

// Find returns the revision with the given version, or nil.
func Find(version string) *Revision {
	return first(func(r *Revision) bool { return r.Version == version })
}

// Newest returns the newest revision of one era.
func Newest(stateless bool) *Revision {
	return first(func(r *Revision) bool { return r.Stateless == stateless })
}

// Best returns the newest revision among versions, or nil if none is known.
func Best(versions []string) *Revision {
	return first(func(r *Revision) bool { return slices.Contains(versions, r.Version) })
}

// Versions returns every version, the newest first.
func Versions() []string {
	versions := make([]string, len(table))
	for i := range table {
		versions[i] = table[i].Version
	}
	return versions
}

func first(match func(*Revision) bool) *Revision {
	for i := range table {
		if match(&table[i]) {
			return &table[i]
		}
	}
	return nil
}
