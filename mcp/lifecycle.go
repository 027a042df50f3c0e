package mcp

// ExtensionTasks identifies the tasks extension among capabilities.
const ExtensionTasks = "io.modelcontextprotocol/tasks"

// Implementation describes a client or server. It is self-reported.
type Implementation struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	WebsiteURL  string `json:"websiteUrl,omitzero"`
	Icons       []Icon `json:"icons,omitzero"`
	Extra       Fields `json:",embed"`
}

// ClientCapabilities says what a client serves. A nil field is not served; a
// capability without settings is an empty, non-nil value.
type ClientCapabilities struct {
	Roots        *ListCapability        `json:"roots,omitzero"`
	Sampling     *SamplingCapability    `json:"sampling,omitzero"`
	Elicitation  *ElicitationCapability `json:"elicitation,omitzero"`
	Tasks        Fields                 `json:"tasks,omitzero"` // 2025-11-25
	Extensions   Fields                 `json:"extensions,omitzero"`
	Experimental Fields                 `json:"experimental,omitzero"`
	Extra        Fields                 `json:",embed"`
}

// ServerCapabilities says what a server serves. A nil field is not served; a
// capability without settings is an empty, non-nil value.
type ServerCapabilities struct {
	Tools        *ListCapability      `json:"tools,omitzero"`
	Prompts      *ListCapability      `json:"prompts,omitzero"`
	Resources    *ResourcesCapability `json:"resources,omitzero"`
	Logging      Fields               `json:"logging,omitzero"`
	Completions  Fields               `json:"completions,omitzero"`
	Tasks        Fields               `json:"tasks,omitzero"` // 2025-11-25
	Extensions   Fields               `json:"extensions,omitzero"`
	Experimental Fields               `json:"experimental,omitzero"`
	Extra        Fields               `json:",embed"`
}

// ListCapability describes a list of tools, prompts or roots.
type ListCapability struct {
	ListChanged bool   `json:"listChanged,omitzero"`
	Extra       Fields `json:",embed"`
}

// ResourcesCapability describes a server's resources.
type ResourcesCapability struct {
	ListChanged bool   `json:"listChanged,omitzero"`
	Subscribe   bool   `json:"subscribe,omitzero"`
	Extra       Fields `json:",embed"`
}

// SamplingCapability describes a client's sampling.
type SamplingCapability struct {
	Context Fields `json:"context,omitzero"`
	Tools   Fields `json:"tools,omitzero"`
	Extra   Fields `json:",embed"`
}

// ElicitationCapability names a client's modes of elicitation. With neither
// set, it serves forms.
type ElicitationCapability struct {
	Form  Fields `json:"form,omitzero"`
	URL   Fields `json:"url,omitzero"`
	Extra Fields `json:",embed"`
}

// InitializeParams opens the handshake of the revisions up to 2025-11-25.
type InitializeParams struct {
	ProtocolVersion string             `json:"protocolVersion"`
	Capabilities    ClientCapabilities `json:"capabilities"`
	ClientInfo      Implementation     `json:"clientInfo"`
	Meta            Meta               `json:"_meta,omitzero"`
	Extra           Fields             `json:",embed"`
}

// InitializeResult answers [InitializeParams].
type InitializeResult struct {
	ProtocolVersion string             `json:"protocolVersion"`
	Capabilities    ServerCapabilities `json:"capabilities"`
	ServerInfo      Implementation     `json:"serverInfo"`
	Instructions    string             `json:"instructions,omitzero"`
	Meta            Meta               `json:"_meta,omitzero"`
	Extra           Fields             `json:",embed"`
}

// DiscoverResult is how a server describes itself from 2026-07-28. Its name is
// in Meta, under [MetaServerInfo].
type DiscoverResult struct {
	SupportedVersions []string           `json:"supportedVersions"`
	Capabilities      ServerCapabilities `json:"capabilities"`
	Instructions      string             `json:"instructions,omitzero"`
	TTLMs             *int64             `json:"ttlMs,omitzero"`
	CacheScope        CacheScope         `json:"cacheScope,omitzero"`
	ResultType        ResultType         `json:"resultType,omitzero"`
	Meta              Meta               `json:"_meta,omitzero"`
	Extra             Fields             `json:",embed"`
}
