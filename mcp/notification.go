package mcp

import (
	"encoding/json"
	"slices"
)

// Progress reports how far a request has come.
type Progress struct {
	Token    json.RawMessage `json:"progressToken,omitzero"` // set by Patchbay
	Progress float64         `json:"progress"`
	Total    float64         `json:"total,omitzero"` // zero if unknown
	Message  string          `json:"message,omitzero"`
	Meta     Meta            `json:"_meta,omitzero"`
	Extra    Fields          `json:",embed"`
}

// CancelledParams withdraws a request.
type CancelledParams struct {
	RequestID json.RawMessage `json:"requestId,omitzero"`
	Reason    string          `json:"reason,omitzero"`
	Meta      Meta            `json:"_meta,omitzero"`
	Extra     Fields          `json:",embed"`
}

// LogLevel is a severity of RFC 5424.
type LogLevel string

// The log levels, from the least severe.
const (
	LogDebug     LogLevel = "debug"
	LogInfo      LogLevel = "info"
	LogNotice    LogLevel = "notice"
	LogWarning   LogLevel = "warning"
	LogError     LogLevel = "error"
	LogCritical  LogLevel = "critical"
	LogAlert     LogLevel = "alert"
	LogEmergency LogLevel = "emergency"
)

// Severity ranks l from 0 for debug to 7 for emergency, or -1 if it is no level.
func (l LogLevel) Severity() int {
	return slices.Index([]LogLevel{
		LogDebug, LogInfo, LogNotice, LogWarning, LogError, LogCritical, LogAlert, LogEmergency,
	}, l)
}

// LogMessage is an entry of a server's log.
type LogMessage struct {
	Level  LogLevel        `json:"level"`
	Logger string          `json:"logger,omitzero"`
	Data   json.RawMessage `json:"data"`
	Meta   Meta            `json:"_meta,omitzero"`
	Extra  Fields          `json:",embed"`
}

// ListenParams opens a stream of notifications, from 2026-07-28. The server
// acknowledges it in the same shape, with the part that it will honour.
type ListenParams struct {
	Notifications SubscriptionFilter `json:"notifications"`
	Meta          Meta               `json:"_meta,omitzero"`
	Extra         Fields             `json:",embed"`
}

// SubscriptionFilter selects the notifications of a stream.
type SubscriptionFilter struct {
	ToolsListChanged      bool     `json:"toolsListChanged,omitzero"`
	PromptsListChanged    bool     `json:"promptsListChanged,omitzero"`
	ResourcesListChanged  bool     `json:"resourcesListChanged,omitzero"`
	ResourceSubscriptions []string `json:"resourceSubscriptions,omitzero"`
	TaskIDs               []string `json:"taskIds,omitzero"`
	Extra                 Fields   `json:",embed"`
}
