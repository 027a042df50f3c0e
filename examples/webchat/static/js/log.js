// Draws a thread. Each message keeps its element, so that a new snapshot disturbs nothing.

import { showMedia, split } from "./content.js";
import { arrange, el, icon } from "./dom.js";
import { Ending } from "./ending.js";
import { showMarkdown } from "./markdown.js";
import { ToolCard } from "./tool-card.js";

/** @import {Thread} from "./thread.js" */
/** @import {Pending} from "./tool-card.js" */
/** @import {Message, ToolCall} from "./types.js" */

export class Log {
  element = el("div", { className: "log", role: "log", ariaLabel: "Messages" });
  #thread;
  #openApp;
  #ending;
  /** @type {Map<string, {element: HTMLElement, body: HTMLElement, text?: string}>} */
  #messages = new Map();
  /** @type {Map<string, ToolCard>} */
  #cards = new Map();

  /**
   * @param {Thread} thread
   * @param {ConstructorParameters<typeof ToolCard>[0]} openApp
   */
  constructor(thread, openApp) {
    this.#thread = thread;
    this.#openApp = openApp;
    this.#ending = new Ending(thread);
  }

  update() {
    const { status, transcript } = this.#thread;
    const messages = [...transcript.messages.values()];
    const lastTurn = messages.findLastIndex((message) => message.role === "user");
    const pending = status === "running" || status === "waiting" ? status : "unfinished";
    const elements = messages.flatMap((message, i) => this.#draw(message, i > lastTurn ? pending : "unfinished"));
    arrange(this.element, [...elements, this.#ending.element]);
    this.element.ariaBusy = String(status === "running");
    this.#ending.update();
  }

  /** Removes the log once its apps have had their chance to finish. */
  async close() {
    this.element.hidden = true;
    await Promise.all([...this.#cards.values()].map((card) => card.app?.close()));
    this.element.remove();
  }

  /**
   * @param {Message} message
   * @param {Pending} pending
   * @returns {HTMLElement[]}
   */
  #draw(message, pending) {
    if (message.role === "tool" || message.role === "activity") return []; // they show in their call's card
    const cards = message.role === "assistant" ? (message.toolCalls ?? []).map((call) => this.#card(call, pending)) : [];
    if (!message.content) return cards;
    const { text, media } = split(message.content);
    let view = this.#messages.get(message.id);
    if (!view) {
      const body = el("div", { className: "text", dir: "auto" });
      const element = message.role === "reasoning"
        ? el("details", { className: "reasoning" }, el("summary", {}, "Reasoning", icon("chevron")), body)
        : el("article", { className: message.role, ariaLabel: message.role === "user" ? "You" : "Assistant" }, el("div", { className: "media" }, ...media.map(showMedia)), body);
      this.#messages.set(message.id, (view = { element, body }));
    }
    if (view.text !== text) {
      view.text = text;
      if (message.role === "assistant") showMarkdown(view.body, text);
      else view.body.textContent = text;
    }
    return [view.element, ...cards];
  }

  /**
   * @param {ToolCall} call
   * @param {Pending} pending
   * @returns {HTMLElement}
   */
  #card(call, pending) {
    const { transcript } = this.#thread;
    const card = this.#cards.get(call.id) ?? new ToolCard(this.#openApp);
    this.#cards.set(call.id, card);
    card.update(call, pending, transcript.results.get(call.id), transcript.progress.get(call.id));
    return card.element;
  }
}
