// Shows an MCP App in a sandbox on another origin, and speaks the host's side of its protocol.

import { explain, request } from "./api.js";
import { AppError, serveApp } from "./app-requests.js";
import { el } from "./dom.js";
import { theme, themeChanges } from "./theme.js";

/** @import {Chat, Params} from "./app-requests.js" */
/** @import {Json} from "./types.js" */
/** @typedef {{sandbox: string, app: {server: string, tool: Json, html: string, csp: Record<string, string[]>}}} Opened */
/** @typedef {{jsonrpc?: string, id?: string | number, method?: string, params?: Params}} RpcMessage */

const MAX_HEIGHT = 720;
const MAX_REQUESTS = 8;
const TEARDOWN_MS = 500;

export class AppFrame {
  element = el("div", { className: "app" });
  #frame = el("iframe");
  #call;
  #chat;
  /** @type {Opened | undefined} */
  #opened;
  #initialized = false;
  #requests = 0;
  #life = new AbortController();
  #tornDown = () => {};

  /**
   * @param {{tool: string, input: Json, result: Json}} call
   * @param {Chat} chat
   */
  constructor(call, chat) {
    this.#call = call;
    this.#chat = chat;
    // A long thread may have many apps, so each waits until it comes into view.
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      void this.#load();
    }, { rootMargin: "400px" });
    observer.observe(this.element);
  }

  async close() {
    if (this.#initialized) {
      this.#post({ id: "teardown", method: "ui/resource-teardown", params: {} });
      await new Promise((resolve) => setTimeout((this.#tornDown = () => resolve(undefined)), TEARDOWN_MS));
    }
    this.#life.abort();
  }

  async #load() {
    try {
      this.#opened = /** @type {Opened} */ (await request("GET", `apps?${new URLSearchParams({ tool: this.#call.tool })}`));
    } catch (error) {
      this.element.replaceChildren(el("p", { className: "app-label" }, `The app cannot be shown. ${explain(error)} `,
        el("button", { onclick: () => this.#load() }, "Try again")));
      return;
    }
    const { sandbox, app } = this.#opened;
    const { signal } = this.#life;
    addEventListener("message", ({ source, origin, data }) => {
      if (source === this.#frame.contentWindow && origin === new URL(sandbox).origin && data?.jsonrpc === "2.0") void this.#receive(data);
    }, { signal });
    themeChanges.addEventListener("change", () => this.#notify("host-context-changed", { theme: theme() }), { signal });
    this.#frame.title = `App of ${this.#call.tool}`;
    this.#frame.sandbox.add("allow-scripts", "allow-same-origin", "allow-forms");
    this.#frame.src = `${sandbox}?${new URLSearchParams({ csp: JSON.stringify(app.csp) })}`;
    const outside = [...new Set(Object.values(app.csp).flat())].join(", ");
    this.element.replaceChildren(this.#frame, el("p", { className: "app-label" }, `App from the server ${app.server}`, outside && `. It may contact ${outside}`));
  }

  /** @param {RpcMessage} message */
  async #receive({ id, method, params }) {
    if (typeof method !== "string") {
      if (id === "teardown") this.#tornDown();
    } else if (id === undefined) {
      this.#notified(method, params ?? {});
    } else {
      try {
        if (++this.#requests > MAX_REQUESTS) throw new AppError("Too many requests at once");
        this.#post({ id, result: method === "ui/initialize" ? this.#hello() : await serveApp(this.#call.tool, this.#chat, method, params ?? {}) });
      } catch (error) {
        this.#post({ id, error: error instanceof AppError ? { code: error.code, message: error.message } : { code: -32603, message: explain(error) } });
      } finally {
        this.#requests--;
      }
    }
  }

  /**
   * @param {string} method
   * @param {Params} params
   */
  #notified(method, { height }) {
    if (method === "ui/notifications/sandbox-proxy-ready") {
      this.#post({ method: "ui/notifications/sandbox-resource-ready", params: { html: this.#opened?.app.html, csp: this.#opened?.app.csp } });
    } else if (method === "ui/notifications/initialized") {
      this.#initialized = true;
      this.#notify("tool-input", { arguments: this.#call.input });
      this.#notify("tool-result", this.#call.result);
    } else if (method === "ui/notifications/size-changed" && typeof height === "number") {
      this.#frame.style.height = `${Math.min(height, MAX_HEIGHT)}px`;
    }
  }

  /** @returns {object} the result of ui/initialize */
  #hello() {
    return {
      protocolVersion: "2026-01-26",
      hostInfo: { name: "patchbay-webchat", version: "1" },
      hostCapabilities: {
        serverTools: {}, serverResources: {}, openLinks: {}, message: { text: {} }, updateModelContext: { text: {}, structuredContent: {} },
        sandbox: { csp: this.#opened?.app.csp },
      },
      hostContext: {
        toolInfo: { tool: this.#opened?.app.tool },
        theme: theme(),
        platform: "web",
        displayMode: "inline",
        availableDisplayModes: ["inline"],
        containerDimensions: { maxHeight: MAX_HEIGHT },
        locale: navigator.language,
        timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone,
      },
    };
  }

  /**
   * @param {string} name
   * @param {Json} params
   */
  #notify(name, params) {
    if (this.#initialized) this.#post({ method: `ui/notifications/${name}`, params });
  }

  /** @param {object} message */
  #post(message) {
    if (this.#opened) this.#frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, new URL(this.#opened.sandbox).origin);
  }
}
