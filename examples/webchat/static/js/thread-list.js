// The list of the person's threads, newest first.

import { explain, request } from "./api.js";
import { ask } from "./dialog.js";
import { arrange, byId, el, iconButton } from "./dom.js";

/** @import {ThreadInfo} from "./types.js" */

const PAGE = 30;

/** @type {Record<string, [className: string, label: string]>} */
const MARKS = { running: ["running", "Running"], waiting: ["waiting", "Waiting for you"], failed: ["failed", "Failed"] };

/** A ThreadList sends the event "edit" after the person has changed it. */
export class ThreadList extends EventTarget {
  /** @type {ThreadInfo[]} */
  threads = [];
  #limit = PAGE;
  #more = byId("more", HTMLButtonElement);
  /** @type {Map<string, HTMLElement>} by what each shows */
  #rows = new Map();

  constructor() {
    super();
    this.#more.onclick = () => {
      this.#limit += PAGE;
      this.dispatchEvent(new Event("edit"));
    };
  }

  async load() {
    /** @type {{threads: ThreadInfo[], next?: string}} */
    const { threads, next } = await request("GET", `threads?limit=${this.#limit}`);
    this.threads = threads;
    this.#more.hidden = !next;
  }

  /** @param {string} current the id of the open thread */
  draw(current) {
    this.#rows = new Map(this.threads.map((info) => {
      const key = JSON.stringify([info.id, info.title, info.status, info.id === current]);
      return [key, this.#rows.get(key) ?? this.#row(info, info.id === current)];
    }));
    arrange(byId("threads", HTMLUListElement), [...this.#rows.values()]);
  }

  /**
   * @param {ThreadInfo} info
   * @param {boolean} current
   * @returns {HTMLElement}
   */
  #row({ id, title, status }, current) {
    const name = title || "Untitled";
    const mark = MARKS[status];
    const rename = async () => {
      const input = el("input", { value: title, ariaLabel: "Title", maxLength: 100 });
      if (await ask("Rename this chat", [input], "Rename")) await this.#edit("PATCH", id, { title: input.value });
    };
    const remove = async () => {
      if (!(await ask("Delete this chat?", [el("p", {}, `“${name}” will be gone for good.`)], "Delete"))) return;
      if ((await this.#edit("DELETE", id)) && current) location.hash = "new";
    };
    return el("li", {},
      el("a", { href: `#${encodeURIComponent(id)}`, ariaCurrent: current ? "page" : null },
        el("span", {}, name), mark && el("span", { className: `dot ${mark[0]}`, role: "img", ariaLabel: mark[1] })),
      iconButton("edit", `Rename ${name}`, rename), iconButton("delete", `Delete ${name}`, remove));
  }

  /**
   * @param {string} method
   * @param {string} id
   * @param {object} [body]
   * @returns {Promise<boolean>} whether it worked
   */
  async #edit(method, id, body) {
    try {
      await request(method, `threads/${encodeURIComponent(id)}`, body);
      return this.dispatchEvent(new Event("edit"));
    } catch (error) {
      return ask("That did not work", [explain(error)]);
    }
  }
}
