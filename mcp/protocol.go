package mcp

// The protocol revisions that Patchbay speaks.
const (
	Protocol20241105 = "2024-11-05"
	Protocol20250326 = "2025-03-26"
	Protocol20250618 = "2025-06-18"
	Protocol20251125 = "2025-11-25"
	Protocol20260728 = "2026-07-28"
)

// The methods of requests.
const (
	MethodInitialize    = "initialize"
	MethodDiscover      = "server/discover"
	MethodPing          = "ping"
	MethodListTools     = "tools/list"
	MethodCallTool      = "tools/call"
	MethodListResources = "resources/list"
	MethodListTemplates = "resources/templates/list"
	MethodReadResource  = "resources/read"
	MethodSubscribe     = "resources/subscribe"
	MethodUnsubscribe   = "resources/unsubscribe"
	MethodListen        = "subscriptions/listen"
	MethodListPrompts   = "prompts/list"
	MethodGetPrompt     = "prompts/get"
	MethodComplete      = "completion/complete"
	MethodSetLogLevel   = "logging/setLevel"
	MethodCreateMessage = "sampling/createMessage"
	MethodElicit        = "elicitation/create"
	MethodListRoots     = "roots/list"
	MethodGetTask       = "tasks/get"
	MethodTaskResult    = "tasks/result"
	MethodUpdateTask    = "tasks/update"
	MethodCancelTask    = "tasks/cancel"
	MethodListTasks     = "tasks/list"
)

// The methods of notifications.
const (
	NotifyInitialized         = "notifications/initialized"
	NotifyCancelled           = "notifications/cancelled"
	NotifyProgress            = "notifications/progress"
	NotifyLog                 = "notifications/message"
	NotifyToolsChanged        = "notifications/tools/list_changed"
	NotifyResourcesChanged    = "notifications/resources/list_changed"
	NotifyResourceUpdated     = "notifications/resources/updated"
	NotifyPromptsChanged      = "notifications/prompts/list_changed"
	NotifyRootsChanged        = "notifications/roots/list_changed"
	NotifyAcknowledged        = "notifications/subscriptions/acknowledged"
	NotifyElicitationComplete = "notifications/elicitation/complete"
	NotifyTaskStatus          = "notifications/tasks/status" // 2025-11-25
	NotifyTask                = "notifications/tasks"        // the tasks extension
)

// ResultType tells a final result from an interim one. It is empty, which means
// complete, before 2026-07-28. Patchbay sets it on the results that it sends.
type ResultType string

// The result types.
const (
	ResultComplete      ResultType = "complete"
	ResultInputRequired ResultType = "input_required"
	ResultTask          ResultType = "task"
)

// CacheScope says with whom a cached result may be shared.
type CacheScope string

// The cache scopes.
const (
	CachePublic  CacheScope = "public"  // with anyone
	CachePrivate CacheScope = "private" // only under the same credentials
)

// Result is a result with no data of its own, such as that of a ping.
type Result struct {
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Meta       `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"`
}

// ListParams asks for one page of a listing.
type ListParams struct {
	Cursor *string `json:"cursor,omitzero"` // nil for the first page
	Meta   Meta    `json:"_meta,omitzero"`
	Extra  Fields  `json:",embed"`
}
