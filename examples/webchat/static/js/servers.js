// The person's servers: their state, and logging in to them.

import { explain, request } from "./api.js";
import { ask } from "./dialog.js";
import { button, byId, el } from "./dom.js";
import { showLink } from "./question-card.js";

/** @typedef {{name: string, state: string, tools: number}} Server */

/** @type {Record<string, [className: string, label: string]>} */
const STATES = {
  ready: ["ready", "Ready"],
  idle: ["ready", "Ready"],
  connecting: ["running", "Connecting"],
  restarting: ["running", "Restarting"],
  needs_login: ["waiting", "Needs your login"],
};

const list = el("ul", { className: "servers" });

/** Reads the servers' state again, and shows it wherever it stands. */
export async function refreshServers() {
  /** @type {Server[]} */
  let servers;
  try {
    servers = await request("GET", "servers");
  } catch (error) {
    list.replaceChildren(el("li", {}, explain(error)));
    return;
  }
  list.replaceChildren(...servers.map(row));
  const working = servers.filter(({ state }) => STATES[state]?.[0] === "ready");
  byId("attention", HTMLElement).hidden = working.length === servers.length;
  const names = new Intl.ListFormat("en").format(working.map(({ name }) => name));
  byId("reach", HTMLElement).replaceChildren(names && `I can use the tools of ${names}. `,
    ...servers.filter(({ state }) => state === "needs_login").map(({ name }) => button(`Log in to ${name}`, showServers)));
}

export function showServers() {
  void refreshServers();
  void ask("Servers", [list]);
}

/**
 * @param {Server} server
 * @returns {HTMLElement}
 */
function row({ name, state, tools }) {
  const [className, label] = STATES[state] ?? ["failed", "Not available"];
  const detail = el("small", {}, className === "ready" ? `${label}, ${tools} ${tools === 1 ? "tool" : "tools"}` : label);
  const item = el("li", {}, el("span", { className: `dot ${className}` }), el("div", {}, el("strong", {}, name), detail));
  const login = button("Log in", async () => {
    try {
      const link = showLink(await request("POST", `servers/${encodeURIComponent(name)}/login`));
      login.replaceWith(link);
      link.focus();
    } catch (error) {
      detail.textContent = explain(error);
    }
  }, "primary");
  if (state === "needs_login") item.append(login);
  return item;
}
