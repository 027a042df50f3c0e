// Starts the page, opens the thread that the address names, and keeps up with other tabs.

import { newId, request } from "./js/api.js";
import { byId } from "./js/dom.js";
import { Screen } from "./js/screen.js";
import { refreshServers, showServers } from "./js/servers.js";
import { toggleTheme } from "./js/theme.js";
import { ThreadList } from "./js/thread-list.js";

/** How often a visible page looks for what happened in other browsers. */
const POLL_MS = 3000;

const list = new ThreadList();
const tabs = new BroadcastChannel("webchat");
/** @type {Screen | undefined} */
let screen;
/** The open thread's entry in the list, when it was last seen. */
let seen = "";

/** @returns {string} a thread that has no message yet, but may have a draft */
function unusedThread() {
  const id = localStorage.getItem("unused") ?? newId();
  localStorage.setItem("unused", id);
  return id;
}

function open() {
  const named = new URLSearchParams(`id=${location.hash.slice(1)}`).get("id");
  const draft = localStorage.getItem(`draft:${unusedThread()}`);
  const id = named === "new" ? unusedThread() : named || (!draft && list.threads[0]?.id) || unusedThread();
  history.replaceState(null, "", `#${encodeURIComponent(id)}`);
  showSidebar(false);
  if (id !== screen?.thread.id) {
    screen?.close();
    screen = new Screen(id);
    seen = drawList();
    const { thread } = screen;
    let shown = "";
    thread.addEventListener("change", () => {
      if (thread.transcript.messages.size > 0 && id === localStorage.getItem("unused")) localStorage.removeItem("unused");
      if (shown !== thread.status) announce();
      shown = thread.status;
    });
  }
  screen.composer.focus();
}

/** @returns {string} the open thread's entry, for comparing */
function drawList() {
  const id = screen?.thread.id ?? "";
  const info = list.threads.find((other) => other.id === id);
  list.draw(id);
  byId("title", HTMLElement).textContent = info?.title || "New chat";
  document.title = info?.title ? `${info.title} · Patchbay` : "Patchbay";
  return JSON.stringify(info) ?? "";
}

async function sync() {
  try {
    await list.load();
  } catch {
    screen?.thread.refresh(); // it finds out what is wrong, and says so
    return;
  }
  const entry = drawList();
  if (entry === seen || screen?.thread.status === "running") return;
  seen = entry;
  screen?.thread.refresh();
}

function announce() {
  tabs.postMessage("change");
  void sync();
}

/** @param {boolean} shown whether the list covers the page, on a narrow screen */
function showSidebar(shown) {
  document.body.classList.toggle("drawer", shown);
  byId("main", HTMLElement).inert = shown;
  byId("menu", HTMLButtonElement).ariaExpanded = String(shown);
  if (shown) byId("new", HTMLButtonElement).focus();
}

/** The first request gives a new visitor their cookie, so it must end before any other begins. */
async function start() {
  try {
    /** @type {{model: string}} */
    const { model } = await request("GET", "about");
    Object.assign(byId("model", HTMLElement), { textContent: model, hidden: !model });
  } catch {
    byId("offline", HTMLElement).hidden = false;
    setTimeout(start, POLL_MS);
    return;
  }
  await sync();
  open();
  void refreshServers();
  addEventListener("hashchange", open);
  document.addEventListener("visibilitychange", sync);
  setInterval(() => document.hidden || sync(), POLL_MS);
}

tabs.onmessage = ({ data }) => (data === "login" ? Promise.all([refreshServers(), sync()]) : sync());
list.addEventListener("edit", announce);
byId("new", HTMLButtonElement).onclick = () => (location.hash = "new");
byId("servers", HTMLButtonElement).onclick = showServers;
byId("theme", HTMLButtonElement).onclick = toggleTheme;
byId("menu", HTMLButtonElement).onclick = () => showSidebar(true);
byId("scrim", HTMLElement).onclick = () => showSidebar(false);
byId("threads", HTMLElement).addEventListener("click", ({ target }) => target instanceof Element && target.closest("a") && showSidebar(false));
byId("sidebar", HTMLElement).onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  showSidebar(false);
  screen?.composer.focus();
};
void start();
