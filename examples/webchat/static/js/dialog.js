// Modal dialogs.

import { button, el } from "./dom.js";

/** @type {Promise<unknown>} */
let last = Promise.resolve();

/**
 * Shows a dialog, after any that is open, and says whether the person agreed.
 * @param {string} title
 * @param {(Node | string)[]} content
 * @param {string} [yes] the label of the button that agrees; without it there is only Close
 * @returns {Promise<boolean>}
 */
export function ask(title, content, yes) {
  const answer = last.then(() => new Promise((resolve) => {
    const no = button(yes ? "Cancel" : "Close", () => dialog.close());
    no.autofocus = !content.some((node) => node instanceof HTMLInputElement); // so that a stray Enter agrees to nothing
    const actions = el("div", { className: "actions" }, no, yes && el("button", { className: "primary", value: "yes" }, yes));
    const dialog = el("dialog", { ariaLabel: title }, el("form", { method: "dialog" }, el("h2", {}, title), ...content, actions));
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.appendChild(dialog).showModal();
  }));
  last = answer;
  return answer;
}
