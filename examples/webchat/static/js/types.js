// The shapes that come from the server: AG-UI's, as package agui fills them in.

/** @typedef {null | boolean | number | string | Json[] | {[key: string]: Json}} Json */

/**
 * @typedef {{type: "text", text: string}} TextPart
 * @typedef {object} MediaPart
 * @property {"image" | "audio" | "document"} type
 * @property {{type: "data", value: string, mimeType: string}} source
 * @property {{filename?: string}} [metadata]
 * @typedef {TextPart | MediaPart} Part
 */

/**
 * @typedef {object} ToolCall
 * @property {string} id
 * @property {{name: string, arguments: string}} function
 * @property {{title?: string, parent?: string}} [metadata]
 */

/** @typedef {{toolCallId: string, progress: number, total?: number, message?: string}} Progress */

/**
 * @typedef {{id: string, role: "user", content: string | Part[]}} UserMessage
 * @typedef {{id: string, role: "assistant", content?: string, toolCalls?: ToolCall[]}} AssistantMessage
 * @typedef {{id: string, role: "reasoning", content: string}} ReasoningMessage
 * @typedef {{id: string, role: "activity", content: Progress}} ActivityMessage
 * @typedef {object} ToolMessage
 * @property {string} id
 * @property {"tool"} role
 * @property {string} toolCallId
 * @property {string | Part[]} content
 * @property {{outcome?: string, app?: Json}} [metadata] app is the whole result, if the tool has an app
 * @typedef {UserMessage | AssistantMessage | ReasoningMessage | ActivityMessage | ToolMessage} Message
 */

/**
 * A field of a form. The page adds the kind "json" for editing a tool's arguments.
 * @typedef {object} Field
 * @property {string} name
 * @property {"text" | "number" | "integer" | "boolean" | "choice" | "multi_choice" | "json"} kind
 * @property {string} title
 * @property {string} [description]
 * @property {boolean} [required]
 * @property {Json} [default]
 * @property {string} [format]
 * @property {{value: string, title: string}[]} [options]
 */

/** @typedef {{type?: string, title?: string, description?: string, enum?: Json[], required?: string[], properties?: Record<string, Schema>}} Schema */

/**
 * @typedef {object} Interrupt
 * @property {string} id
 * @property {string} reason
 * @property {string} message
 * @property {string} [toolCallId]
 * @property {Schema} [responseSchema]
 * @property {{tool: string, arguments?: string, fields?: Field[], url?: string, host?: string, warnings?: string[]}} metadata
 */

/** @typedef {{interruptId: string, status: "resolved" | "cancelled", payload?: Json, metadata?: {action: "decline"}}} Resume */

/** @typedef {{path: string, message: string}} Violation */

/** @typedef {{code?: string, message: string, metadata?: {interruptId?: string, violations?: Violation[]}}} Failure */

/**
 * The events that the page acts on.
 * @typedef {{type: "MESSAGES_SNAPSHOT", messages: Message[], metadata?: {running?: boolean}}
 *   | {type: "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT", messageId: string, delta: string}
 *   | {type: "TOOL_CALL_START", toolCallId: string, toolCallName: string, parentMessageId: string, metadata?: ToolCall["metadata"]}
 *   | {type: "TOOL_CALL_ARGS", toolCallId: string, delta: string}
 *   | {type: "TOOL_CALL_RESULT", messageId: string, toolCallId: string, content: string | Part[], metadata?: ToolMessage["metadata"]}
 *   | {type: "ACTIVITY_SNAPSHOT", messageId: string, content: Progress}
 *   | {type: "RUN_FINISHED", outcome: {type: string, interrupts?: Interrupt[]}}
 *   | {type: "RUN_ERROR"} & Failure} RunEvent
 */

/** @typedef {{id: string, title: string, status: string}} ThreadInfo */

export {};
