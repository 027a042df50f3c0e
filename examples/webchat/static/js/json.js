// Reads JSON without rounding, so that a person approves the very number that is sent.

/** @import {Json} from "./types.js" */

/** Browsers that lack these functions round as JSON.parse does. */
const raw = /** @type {{rawJSON?: (text: string) => Json, isRawJSON?: (value: Json) => boolean}} */ (JSON);

/**
 * Parses text. An integer beyond 2^53 becomes a value that JSON.stringify writes as it was.
 * @param {string} text
 * @returns {Json}
 */
export function parseExact(text) {
  /** @type {(key: string, value: Json, context?: {source: string}) => Json} */
  const keep = (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context && raw.rawJSON ? raw.rawJSON(context.source) : value;
  return JSON.parse(text, keep);
}

/**
 * @param {string} text
 * @returns {Json} what text encodes, or else text itself
 */
export function parseOrText(text) {
  try {
    return parseExact(text);
  } catch {
    return text;
  }
}

/**
 * @param {Json | undefined} value
 * @returns {value is {[key: string]: Json}}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !raw.isRawJSON?.(value);
}
