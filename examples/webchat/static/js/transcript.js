// A thread's messages, as AG-UI's events build them.

/** @import {AssistantMessage, Message, Progress, RunEvent, ToolCall, ToolMessage} from "./types.js" */

export class Transcript {
  /** @type {Map<string, Message>} in order */
  messages = new Map();
  /** @type {Map<string, ToolCall>} */
  calls = new Map();
  /** @type {Map<string, ToolMessage>} by call */
  results = new Map();
  /** @type {Map<string, Progress>} by call */
  progress = new Map();

  /** @param {RunEvent} event */
  apply(event) {
    switch (event.type) {
      case "MESSAGES_SNAPSHOT":
        for (const map of [this.messages, this.calls, this.results, this.progress]) map.clear();
        for (const message of event.messages) this.#add(message);
        break;
      case "TEXT_MESSAGE_CONTENT": {
        const message = this.#assistant(event.messageId);
        message.content = (message.content ?? "") + event.delta;
        break;
      }
      case "REASONING_MESSAGE_CONTENT":
        this.#add({ id: event.messageId, role: "reasoning", content: `${this.messages.get(event.messageId)?.content ?? ""}${event.delta}` });
        break;
      case "TOOL_CALL_START": {
        const call = { id: event.toolCallId, function: { name: event.toolCallName, arguments: "" }, metadata: event.metadata };
        this.calls.set(call.id, call);
        (this.#assistant(event.parentMessageId).toolCalls ??= []).push(call);
        break;
      }
      case "TOOL_CALL_ARGS": {
        const call = this.calls.get(event.toolCallId);
        if (call) call.function.arguments += event.delta;
        break;
      }
      case "TOOL_CALL_RESULT":
        this.#add({ id: event.messageId, role: "tool", toolCallId: event.toolCallId, content: event.content, metadata: event.metadata });
        break;
      case "ACTIVITY_SNAPSHOT":
        this.#add({ id: event.messageId, role: "activity", content: event.content });
    }
  }

  /** @param {Message} message */
  #add(message) {
    this.messages.set(message.id, message);
    if (message.role === "tool") this.results.set(message.toolCallId, message);
    if (message.role === "activity") this.progress.set(message.content.toolCallId, message.content);
    if (message.role === "assistant") for (const call of message.toolCalls ?? []) this.calls.set(call.id, call);
  }

  /**
   * @param {string} id
   * @returns {AssistantMessage}
   */
  #assistant(id) {
    let message = this.messages.get(id);
    if (message?.role !== "assistant") this.#add((message = { id, role: "assistant" }));
    return message;
  }
}
