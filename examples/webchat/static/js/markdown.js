// Shows Markdown. The server renders it, and lets through no HTML and no image.

import { Refusal, request } from "./api.js";

const PAUSE_MS = 80;
const FAILURE_PAUSE_MS = 1000;
const MAX_BATCH_CHARS = 64_000;

/** @type {Map<HTMLElement, string>} what has yet to be rendered */
const wanted = new Map();
/** @type {WeakMap<HTMLElement, string>} */
const latest = new WeakMap();
let working = false;

/**
 * Shows text in element: as it is at once, and rendered as soon as can be.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function showMarkdown(element, text) {
  latest.set(element, text);
  if (!element.classList.contains("markdown") || text.length > MAX_BATCH_CHARS) showPlain(element, text);
  if (text.length > MAX_BATCH_CHARS) wanted.delete(element);
  else wanted.set(element, text);
  if (!working) void work();
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function showPlain(element, text) {
  element.classList.remove("markdown");
  element.textContent = text;
}

/** Has one request under way at a time, however fast text streams in. */
async function work() {
  working = true;
  await Promise.resolve(); // a whole thread that is being drawn goes in one batch
  while (wanted.size > 0) {
    let room = MAX_BATCH_CHARS;
    const batch = [...wanted].filter(([, text]) => (room -= text.length) >= 0);
    for (const [element] of batch) wanted.delete(element);
    let pause = PAUSE_MS;
    try {
      /** @type {string[]} */
      const pages = await request("POST", "markdown", batch.map(([, text]) => text));
      batch.forEach(([element], i) => {
        const text = latest.get(element) ?? "";
        if (!pages[i] || text.length > MAX_BATCH_CHARS) return showPlain(element, text);
        element.innerHTML = pages[i];
        element.classList.add("markdown");
      });
    } catch (error) {
      for (const [element] of batch) {
        const text = latest.get(element) ?? "";
        showPlain(element, text);
        if (!(error instanceof Refusal) && element.isConnected) showMarkdown(element, text); // once the connection is back
      }
      pause = FAILURE_PAUSE_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  working = false;
}
