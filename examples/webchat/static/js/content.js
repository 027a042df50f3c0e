// Shows data for people to read: JSON as labelled rows, and the parts of a message.

import { el, icon } from "./dom.js";
import { isObject } from "./json.js";

/** @import {Json, MediaPart, Part} from "./types.js" */

/** Deeper or longer values are shown as JSON text, which costs the browser less. */
const MAX_DEPTH = 4;
const MAX_ROWS = 100;

/**
 * @param {Json} value
 * @param {number} [depth]
 * @returns {HTMLElement}
 */
export function showValue(value, depth = 0) {
  const entries = isObject(value) || Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > MAX_ROWS || depth === MAX_DEPTH) {
    const text = typeof value === "string" && value !== "";
    return el("div", { className: text ? "value" : "value literal" }, text ? reveal(value) : reveal(JSON.stringify(value, null, 2)));
  }
  if (Array.isArray(value)) return el("ol", { className: "values" }, ...value.map((item) => el("li", {}, showValue(item, depth + 1))));
  return el("dl", { className: "values" }, ...entries.flatMap(([key, item]) => [el("dt", {}, reveal(key)), el("dd", {}, showValue(item, depth + 1))]));
}

/**
 * Spells out the characters that reorder or hide text, which could make a value read as another.
 * @param {string} text
 * @returns {string}
 */
function reveal(text) {
  return text.replace(/[\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/**
 * @param {string | Part[]} content
 * @returns {{text: string, media: MediaPart[]}}
 */
export function split(content) {
  if (typeof content === "string") return { text: content, media: [] };
  return { text: content.flatMap((p) => (p.type === "text" ? p.text : [])).join("\n"), media: content.filter((p) => p.type !== "text") };
}

/**
 * @param {MediaPart} part
 * @returns {HTMLElement}
 */
export function showMedia({ type, source, metadata }) {
  const name = metadata?.filename ?? source.mimeType;
  const src = `data:${source.mimeType};base64,${source.value}`;
  if (type === "image") return el("img", { src, alt: metadata?.filename ?? "An image" });
  if (type === "audio") return el("audio", { src, controls: true, ariaLabel: name });
  return el("span", { className: "file" }, icon("file"), name);
}
