// What stands below the messages: open questions, a failure, or a sign of work.

import { Refusal, explain } from "./api.js";
import { arrange, button, el, icon } from "./dom.js";
import { QuestionCard } from "./question-card.js";

/** @import {Thread} from "./thread.js" */

/** @type {Record<string, string>} by the code of RUN_ERROR */
const CAUSES = {
  rate_limit: "Rate limit reached",
  overloaded: "Model unavailable",
  quota: "Quota used up",
  authentication: "Key refused",
  too_long: "Conversation too long",
  filtered: "Blocked by a content filter",
  unsupported_input: "Input not supported",
  unknown_model: "Model not found",
  limit: "Limit reached",
  no_answer: "No answer",
  unreadable: "This chat cannot be read",
};

export class Ending {
  element = el("div", { className: "ending" });
  #thread;
  /** @type {Map<string, QuestionCard>} */
  #cards = new Map();
  #working = el("div", { className: "working", role: "status", ariaLabel: "Working" }, el("i"), el("i"), el("i"));
  #notice = el("div");

  /** @param {Thread} thread */
  constructor(thread) {
    this.#thread = thread;
  }

  update() {
    const { status, interrupts, failure } = this.#thread;
    if (status === "waiting") {
      this.#cards = new Map(interrupts.map((i) => [i.id, this.#cards.get(i.id) ?? new QuestionCard(i, () => this.#submit())]));
      arrange(this.element, [...this.#cards.values()].map((card) => card.element));
    } else if (status === "failed" && failure) {
      this.#showNotice("failure", CAUSES[failure.code ?? ""] ?? "The turn failed", failure.message);
    } else if (status === "stopped") {
      this.#showNotice("stopped", "Stopped", "");
    } else {
      arrange(this.element, status === "running" ? [this.#working] : []);
    }
  }

  /**
   * @param {string} kind
   * @param {string} title
   * @param {string} text
   */
  #showNotice(kind, title, text) {
    if (this.#notice.isConnected && this.#notice.dataset.shown === title + text) return;
    const detail = el("p", {}, text);
    const retry = button("Retry", () => this.#thread.retry().catch((error) => (detail.textContent = explain(error))));
    this.#notice = el("div", { className: `notice ${kind}`, role: "alert" }, icon(kind === "failure" ? "alert" : "stop"), el("div", {}, el("strong", {}, title), detail), retry);
    this.#notice.dataset.shown = title + text;
    arrange(this.element, [this.#notice]);
  }

  /** AG-UI wants the answers to all open questions together. */
  async #submit() {
    const answers = [...this.#cards.values()].flatMap((card) => card.answer ?? []);
    if (answers.length < this.#cards.size) return;
    try {
      await this.#thread.answer(answers);
      this.#cards.clear();
    } catch (error) {
      const { interruptId, violations } = (error instanceof Refusal && error.details) || {};
      for (const [id, card] of this.#cards) if (!interruptId || id === interruptId) card.reopen(explain(error), violations);
    }
  }
}
