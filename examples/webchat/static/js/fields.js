// The inputs of a form, with an error beside each. The server checks the values.

import { newId } from "./api.js";
import { el } from "./dom.js";
import { parseOrText } from "./json.js";

/** @import {Field, Json, Schema, Violation} from "./types.js" */
/** @typedef {{element: HTMLElement, read: () => Json | undefined}} Control */

export class Fields {
  /** @type {Map<string, Control & {error: HTMLElement}>} */
  #controls = new Map();
  element = el("div", { className: "fields" });

  /** @param {Field[]} fields */
  constructor(fields) {
    for (const field of fields) {
      const control = newControl(field);
      const error = el("p", { id: newId(), className: "field-error", role: "alert" });
      const label = el("label", { id: newId(), htmlFor: (control.element.id = newId()), className: field.required ? "required" : "" }, field.title);
      control.element.setAttribute("aria-labelledby", label.id);
      control.element.setAttribute("aria-describedby", error.id);
      control.element.ariaRequired = String(Boolean(field.required));
      this.#controls.set(field.name, { ...control, error });
      this.element.append(el("div", { className: `field ${field.kind}` }, label, control.element, field.description && el("small", {}, field.description), error));
    }
  }

  /** @returns {{[name: string]: Json}} the fields that have a value */
  values() {
    return Object.fromEntries([...this.#controls].flatMap(([name, { read }]) => {
      const value = read();
      return value === undefined ? [] : [[name, value]];
    }));
  }

  /**
   * Shows each violation at its field, and focuses the first.
   * @param {Violation[]} violations
   * @returns {Violation[]} those that belong to no field
   */
  blame(violations) {
    let rest = violations;
    for (const [name, { element, error }] of this.#controls) {
      const pointer = `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}/`;
      const own = rest.filter(({ path }) => `${path}/`.startsWith(pointer));
      if (own.length > 0 && rest.length === violations.length) element.focus();
      rest = rest.filter((violation) => !own.includes(violation));
      error.textContent = own.map(({ message }) => `${message[0].toUpperCase()}${message.slice(1)}.`).join(" ");
      element.ariaInvalid = String(own.length > 0);
    }
    return rest;
  }
}

/**
 * Returns fields for editing a tool's arguments. An argument that is left alone keeps its value.
 * @param {{[name: string]: Json}} args
 * @param {Schema} [schema]
 * @returns {Field[]}
 */
export function argumentFields(args, { properties = {}, required = [] } = {}) {
  return [...new Set([...Object.keys(args), ...Object.keys(properties)])].map((name) => {
    const { type, title = name, description, enum: choices } = properties[name] ?? {};
    const value = args[name];
    /** @type {Field} */
    const field = { name, kind: "json", title, description, required: required.includes(name), default: value };
    if (typeof value === "boolean") return { ...field, kind: "boolean" };
    if (typeof value !== "string" && (value !== undefined || type !== "string")) return field;
    if (!choices?.every((choice) => typeof choice === "string")) return { ...field, kind: "text", format: "multiline" };
    return { ...field, kind: "choice", options: choices.map((choice) => ({ value: choice, title: choice })) };
  });
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function newControl({ kind, format, options = [], default: initial }) {
  if (kind === "boolean") {
    const element = el("input", { type: "checkbox", checked: initial === true });
    return { element, read: () => element.checked };
  }
  if (kind === "choice") {
    const element = el("select", {}, el("option"), ...options.map(({ value, title }) => el("option", { value, selected: value === initial }, title)));
    return { element, read: () => (element.selectedIndex > 0 ? element.value : undefined) };
  }
  const picked = Array.isArray(initial) ? initial : [];
  if (kind === "multi_choice" && options.length > 0) {
    const boxes = options.map(({ value }) => el("input", { type: "checkbox", value, checked: picked.includes(value) }));
    const element = el("div", { className: "choices", role: "group", tabIndex: -1 }, ...boxes.map((box, i) => el("label", {}, box, options[i].title)));
    return { element, read: () => (picked.length > 0 || boxes.some((box) => box.checked) ? boxes.filter((box) => box.checked).map((box) => box.value) : undefined) };
  }
  const element = kind === "json" || format === "multiline" ? el("textarea", { rows: 1 }) : el("input", { type: inputType(format) });
  if (initial !== undefined) element.value = kind === "text" ? String(initial) : kind === "multi_choice" ? picked.join(", ") : JSON.stringify(initial, null, 2);
  if (kind === "multi_choice") element.placeholder = "Separate them with commas";
  if (format === "date-time") element.placeholder = "2030-01-31T09:00:00Z";
  const untouched = element.value;
  return {
    element,
    read() {
      if (element.value === untouched) return initial;
      if (element.value === "") return undefined;
      if (kind === "multi_choice") return element.value.split(",").map((item) => item.trim());
      return kind === "text" ? element.value : parseOrText(element.value);
    },
  };
}

/**
 * @param {string} [format]
 * @returns {string}
 */
function inputType(format) {
  return format === "uri" ? "url" : format === "email" || format === "date" ? format : "text";
}
