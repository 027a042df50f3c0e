// The message box. Text leaves it only once the server has stored the message,
// and until then it is also kept in the browser, for each thread.

import { explain, newId } from "./api.js";
import { Attachments } from "./attachments.js";
import { byId } from "./dom.js";

/** @import {Thread} from "./thread.js" */
/** @import {MediaPart} from "./types.js" */

/**
 * A Draft's sent is the last message that may have reached the server. Sending
 * the same text again reuses its id, so the model is not asked twice.
 * @typedef {{text: string, sent?: {id: string, text: string}}} Draft
 */

/** A longer draft could exceed what the browser lets a site store. */
const MAX_KEPT_CHARS = 500_000;

const form = byId("composer", HTMLFormElement);
const input = byId("text", HTMLTextAreaElement);
const files = byId("files", HTMLInputElement);
const sendButton = byId("send", HTMLButtonElement);
const stopButton = byId("stop", HTMLButtonElement);
const refusal = byId("refusal", HTMLParagraphElement);

export class Composer {
  #thread;
  #attachments = new Attachments();
  /** @type {Draft} */
  #draft;
  /** @type {MediaPart[]} */
  #sentParts = [];
  #sending = false;

  /**
   * Takes over the box for a thread.
   * @param {Thread} thread
   */
  constructor(thread) {
    this.#thread = thread;
    this.#draft = JSON.parse(localStorage.getItem(`draft:${thread.id}`) ?? '{"text":""}');
    input.value = this.#draft.text;
    input.disabled = false;
    this.#attachments.draw();
    complain("");

    input.oninput = () => this.#save();
    input.onkeydown = (event) => {
      if (event.key === "Escape" && thread.status === "running") stopButton.click();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      void this.#submit();
    };
    stopButton.onclick = () => thread.stop().then(() => complain(""), (error) => complain(explain(error)));
    byId("attach", HTMLButtonElement).onclick = () => files.click();
    files.onchange = () => this.#attach(files.files).finally(() => (files.value = ""));
    input.onpaste = (event) => this.#attach(event.clipboardData?.files);
    form.ondragover = (event) => event.preventDefault();
    form.ondrop = (event) => {
      if (event.dataTransfer?.files.length) event.preventDefault();
      void this.#attach(event.dataTransfer?.files);
    };
  }

  /** Follows the thread's state, and lets go of a message that has arrived. */
  update() {
    const { status, transcript } = this.#thread;
    stopButton.hidden = status !== "running" && status !== "waiting";
    sendButton.hidden = status === "running";
    const { sent } = this.#draft;
    if (!sent || !transcript.messages.has(sent.id)) return;
    if (input.value.startsWith(sent.text)) input.value = input.value.slice(sent.text.length);
    this.#attachments.remove((part) => this.#sentParts.includes(part));
    this.#draft.sent = undefined;
    this.#save();
    complain("");
  }

  /**
   * Attaches text under a name, in place of what had that name.
   * @param {string} name
   * @param {string} text
   */
  setContext(name, text) {
    this.#attachments.remove((part) => part.metadata?.filename === name);
    if (text) void this.#attach([new File([text], name)]);
  }

  focus() {
    input.focus();
  }

  /** @param {Iterable<File> | null} [chosen] */
  async #attach(chosen) {
    for (const file of Array.from(chosen ?? [])) await this.#attachments.add(file).catch((error) => complain(error.message));
  }

  async #submit() {
    const text = input.value;
    const parts = [...this.#attachments.parts];
    if (this.#sending || (text.trim() === "" && parts.length === 0)) return;
    const id = this.#draft.sent?.text === text ? this.#draft.sent.id : newId();
    this.#draft.sent = { id, text };
    this.#sentParts = parts;
    this.#save();
    this.#sending = true;
    complain("");
    try {
      await this.#thread.send({ id, role: "user", content: parts.length > 0 ? [...parts, { type: "text", text }] : text });
    } catch (error) {
      complain(`Not sent. ${explain(error)}`);
    }
    this.#sending = false;
  }

  #save() {
    const key = `draft:${this.#thread.id}`;
    this.#draft.text = input.value;
    localStorage.removeItem(key);
    if (input.value && input.value.length <= MAX_KEPT_CHARS) localStorage.setItem(key, JSON.stringify(this.#draft));
  }
}

/** @param {string} text */
function complain(text) {
  refusal.textContent = text;
  refusal.hidden = text === "";
}
