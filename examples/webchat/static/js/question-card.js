// One interrupt as a card: an approval, a form, a link or a login.

import { showValue } from "./content.js";
import { button, el, icon } from "./dom.js";
import { Fields, argumentFields } from "./fields.js";
import { isObject, parseOrText } from "./json.js";
import { toolName } from "./tool-card.js";

/** @import {Interrupt, Json, Resume, Violation} from "./types.js" */

export class QuestionCard {
  /** @type {Resume | undefined} set once the person has answered */
  answer;
  #interrupt;
  #onAnswer;
  /** @type {Fields | undefined} */
  #fields;
  #body = el("fieldset");
  #error = el("p", { className: "field-error", role: "alert" });
  element = el("form", { className: "question", noValidate: true });

  /**
   * @param {Interrupt} interrupt
   * @param {() => void} onAnswer
   */
  constructor(interrupt, onAnswer) {
    this.#interrupt = interrupt;
    this.#onAnswer = onAnswer;
    const { reason, metadata } = interrupt;
    const heading = reason === "tool_call" ? "Approve this call?" : reason === "patchbay:login" ? "Log in to go on" : "A server asks you";
    this.element.ariaLabel = heading;
    this.element.append(el("header", {}, el("h3", {}, heading), toolName(metadata.tool)), this.#body, this.#error);
    if (reason === "tool_call") this.#approval();
    else if (metadata.url) this.#link(metadata.url);
    else this.#form();
  }

  /**
   * Takes the answer back, and shows why it was not accepted.
   * @param {string} message
   * @param {Violation[]} [violations]
   */
  reopen(message, violations = []) {
    this.answer = undefined;
    this.#body.disabled = false;
    const rest = this.#fields?.blame(violations) ?? violations;
    this.#error.textContent = violations.length > 0 ? rest.map((v) => `${v.path.slice(1)} ${v.message}`).join(" ") : message;
  }

  /** @param {Omit<Resume, "interruptId">} answer */
  #give(answer) {
    this.answer = { interruptId: this.#interrupt.id, ...answer };
    this.#body.disabled = true;
    this.#error.textContent = "";
    this.#onAnswer();
  }

  /**
   * @param {Node[]} content
   * @param {string} label of the button that submits the form
   * @param {() => Json} payload
   * @param {...HTMLElement} others the other buttons
   */
  #show(content, label, payload, ...others) {
    const focused = this.element.contains(document.activeElement);
    this.#body.replaceChildren(...content, el("div", { className: "actions" }, el("button", { className: "primary" }, label), ...others));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.#give({ status: "resolved", payload: payload() });
    };
    if (focused) /** @type {HTMLElement} */ (this.#body.elements[0]).focus();
  }

  #approval() {
    const args = parseOrText(this.#interrupt.metadata.arguments ?? "{}");
    const back = button("Back", () => this.#approval(), "quiet");
    const edit = () => {
      const fields = (this.#fields = new Fields(argumentFields(isObject(args) ? args : {}, this.#interrupt.responseSchema?.properties?.editedArgs)));
      this.#show([fields.element], "Approve with changes", () => ({ approved: true, editedArgs: fields.values() }), back);
    };
    const decline = () => {
      const fields = new Fields([{ name: "reason", kind: "text", title: "Reason", description: "Optional. The assistant reads it." }]);
      this.#show([fields.element], "Decline", () => ({ approved: false, ...fields.values() }), back);
    };
    this.#fields = undefined;
    const shown = isObject(args) && Object.keys(args).length === 0 ? el("p", {}, "It has no arguments.") : showValue(args);
    this.#show([shown], "Approve", () => ({ approved: true }), button("Edit", edit), button("Decline", decline));
  }

  #form() {
    const fields = (this.#fields = new Fields(this.#interrupt.metadata.fields ?? []));
    this.#show([el("p", {}, this.#interrupt.message), fields.element], "Submit", () => fields.values(), this.#declineButton());
  }

  /** @param {string} url */
  #link(url) {
    const { message, metadata } = this.#interrupt;
    const warnings = (metadata.warnings ?? []).map((warning) => el("p", { className: "field-error" }, warning));
    this.#show([el("p", {}, message.replace(`\n${url}`, "")), showLink(url), ...warnings], "I have finished there", () => ({}), this.#declineButton());
  }

  #declineButton() {
    return button(this.#interrupt.reason === "patchbay:login" ? "Go on without it" : "Decline", () => this.#give({ status: "cancelled", metadata: { action: "decline" } }));
  }
}

/**
 * Shows a link by the host that the browser will really visit.
 * @param {string} url an http or https address
 * @returns {HTMLAnchorElement}
 */
export function showLink(url) {
  return el("a", { className: "link", href: url, target: "_blank", rel: "noopener noreferrer" },
    el("strong", {}, `Open ${URL.parse(url)?.host}`, icon("link")), el("small", {}, url));
}
