// The files that wait to go with the next message.

import { showMedia } from "./content.js";
import { byId, el, iconButton } from "./dom.js";

/** @import {MediaPart} from "./types.js" */

const MAX_MB = 5;
const IMAGES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

export class Attachments {
  /** @type {MediaPart[]} */
  parts = [];
  #list = byId("attachments", HTMLUListElement);

  /**
   * Adds an image or a PDF. Any other file goes as text, which the server checks.
   * @param {File} file
   */
  async add(file) {
    if (file.size > MAX_MB << 20) throw new Error(`${file.name} is larger than ${MAX_MB} MB.`);
    if (file.size === 0) throw new Error(`${file.name} is empty.`);
    const reader = new FileReader();
    await new Promise((resolve, reject) => {
      reader.onload = resolve;
      reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
      reader.readAsDataURL(file);
    });
    const value = String(reader.result).replace(/^.*?;base64,/, "");
    const mimeType = IMAGES.has(file.type) || file.type === "application/pdf" ? file.type : "text/plain";
    this.parts.push({ type: IMAGES.has(mimeType) ? "image" : "document", source: { type: "data", value, mimeType }, metadata: { filename: file.name } });
    this.draw();
  }

  /** @param {(part: MediaPart) => boolean} unwanted */
  remove(unwanted) {
    this.parts = this.parts.filter((part) => !unwanted(part));
    this.draw();
  }

  draw() {
    this.#list.replaceChildren(...this.parts.map((part) =>
      el("li", {}, showMedia(part), iconButton("close", `Remove ${part.metadata?.filename}`, () => this.remove((other) => other === part)))));
  }
}
