// One tool call as a card: its state, progress, arguments, result and app.

import { showMedia, showValue, split } from "./content.js";
import { el, icon } from "./dom.js";
import { isObject, parseOrText } from "./json.js";

/** @import {AppFrame} from "./app-frame.js" */
/** @import {Json, Progress, ToolCall, ToolMessage} from "./types.js" */
/** @typedef {"running" | "waiting" | "unfinished"} Pending the state of a call that has no result */

/** @type {Record<string, [icon: string, label: string]>} */
const STATES = {
  running: ["busy", "Running"],
  waiting: ["pause", "Waiting for you"],
  unfinished: ["close", "Not finished"],
  ok: ["check", "Done"],
  canceled: ["close", "Stopped"],
  refused: ["close", "Not run"],
};

/**
 * @param {string} qualified a name such as "shop:order"
 * @param {string} [title]
 * @returns {HTMLElement}
 */
export function toolName(qualified, title) {
  const colon = qualified.indexOf(":");
  return el("span", { className: "tool-name", title: qualified },
    el("strong", {}, title ?? qualified.slice(colon + 1)), colon > 0 && el("span", { className: "tag" }, qualified.slice(0, colon)));
}

export class ToolCard {
  #summary = el("summary");
  #body = el("div", { className: "tool-body" });
  #bar = el("progress", { ariaLabel: "Progress" });
  #note = el("span");
  #progress = el("div", { className: "tool-progress", hidden: true }, this.#bar, this.#note);
  #media = el("div", { className: "media" });
  #shown = "";
  #openApp;
  /** @type {AppFrame | undefined} */
  app;
  element = el("section", { className: "tool" }, el("details", {}, this.#summary, this.#body), this.#progress, this.#media);

  /** @param {(tool: string, input: Json, result: Json) => AppFrame} openApp */
  constructor(openApp) {
    this.#openApp = openApp;
  }

  /**
   * @param {ToolCall} call
   * @param {Pending} pending
   * @param {ToolMessage} [result]
   * @param {Progress} [progress]
   */
  update(call, pending, result, progress) {
    const state = result ? (result.metadata?.outcome ?? "ok") : pending;
    this.#progress.hidden = state !== "running" || !progress;
    if (progress?.total) Object.assign(this.#bar, { max: progress.total, value: progress.progress });
    this.#note.textContent = progress?.message ?? "";

    const { name, arguments: text } = call.function;
    if (this.#shown === state + text) return;
    this.#shown = state + text;
    const args = parseOrText(text || "{}");
    const { text: answer, media } = split(result?.content ?? "");
    const [symbol, label] = STATES[state] ?? ["alert", "Failed"];
    this.element.dataset.state = state;
    this.element.classList.toggle("nested", Boolean(call.metadata?.parent));
    this.#summary.replaceChildren(
      icon(symbol), toolName(name, call.metadata?.title),
      el("span", { className: "tool-preview" }, preview(answer || text)), el("span", { className: "tool-state" }, label), icon("chevron"));
    this.#body.replaceChildren(el("h3", {}, "Arguments"), isObject(args) && Object.keys(args).length === 0 ? "None" : showValue(args));
    if (answer) this.#body.append(el("h3", {}, "Result"), showValue(parseOrText(answer)));
    this.#media.replaceChildren(...media.map(showMedia));
    if (state === "ok" && result?.metadata?.app && !this.app) {
      this.app = this.#openApp(name, JSON.parse(text || "{}"), result.metadata.app);
      this.element.append(this.app.element);
    }
  }
}

/**
 * @param {string} text
 * @returns {string} the beginning of text, without the punctuation of JSON
 */
function preview(text) {
  const value = parseOrText(text);
  if (!isObject(value)) return text.slice(0, 200);
  return Object.entries(value).map(([key, item]) => `${key}: ${typeof item === "string" ? item : JSON.stringify(item)}`).join(", ").slice(0, 200);
}
