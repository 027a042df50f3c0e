// The open thread on the screen: its log, its message box and its apps.

import { newId } from "./api.js";
import { AppFrame } from "./app-frame.js";
import { Composer } from "./composer.js";
import { byId } from "./dom.js";
import { Log } from "./log.js";
import { Thread } from "./thread.js";

const scroller = byId("scroller", HTMLDivElement);

/** The view follows new content until the person scrolls up. */
let following = true;
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  following = atEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
});
const growth = new ResizeObserver(() => following && scroller.scrollTo(0, scroller.scrollHeight));
growth.observe(scroller);

export class Screen {
  #log;
  #frame = 0;
  #life = new AbortController();

  /** @param {string} id */
  constructor(id) {
    const thread = (this.thread = new Thread(id));
    const composer = (this.composer = new Composer(thread));
    /** @type {import("./app-requests.js").Chat} */
    const chat = {
      say: (text) => thread.send({ id: newId(), role: "user", content: text }),
      setContext: (name, text) => composer.setContext(name, text),
    };
    this.#log = new Log(thread, (tool, input, result) => new AppFrame({ tool, input, result }, chat));
    growth.observe(scroller.appendChild(this.#log.element));
    following = true;

    const { signal } = this.#life;
    byId("composer", HTMLFormElement).addEventListener("submit", () => (following = true), { signal });
    thread.addEventListener("change", () => (this.#frame ||= requestAnimationFrame(() => this.#draw())), { signal });
    this.#draw();
    thread.refresh();
  }

  close() {
    this.#life.abort();
    cancelAnimationFrame(this.#frame);
    this.thread.close();
    growth.unobserve(this.#log.element);
    void this.#log.close();
  }

  #draw() {
    const { status, offline, transcript } = this.thread;
    this.#frame = 0;
    this.#log.update();
    this.composer.update();
    byId("welcome", HTMLElement).hidden = status === "loading" || status === "failed" || transcript.messages.size > 0;
    byId("offline", HTMLElement).hidden = !offline;
  }
}
