// @ts-check
/** @typedef {{id: string, call: {name: string, arguments?: object}}} Question */
/** @typedef {{id: string, questions: Question[]}} Suspension */
/** @typedef {{type: string, text?: string, suspension?: Suspension}} ChatEvent */

const log = /** @type {HTMLElement} */ (document.getElementById("log"));
const input = /** @type {HTMLInputElement} */ (document.getElementById("text"));

/**
 * Adds a line. What models and tools write is only ever set as text.
 * @param {string} kind
 * @param {string} text
 * @returns {HTMLElement}
 */
function line(kind, text) {
  const p = log.appendChild(Object.assign(document.createElement("p"), { className: kind, textContent: text }));
  input.scrollIntoView();
  return p;
}

/**
 * @param {HTMLElement} parent
 * @param {string} label
 * @param {object} answer
 */
function button(parent, label, answer) {
  parent.append(Object.assign(document.createElement("button"), { textContent: label, onclick: () => request("answer", answer) }));
}

/** @param {ChatEvent} event */
function show({ type, text = "", suspension }) {
  if (suspension) {
    const turn = suspension.id;
    for (const { id, call } of suspension.questions) {
      const p = line("question", `Allow ${call.name} ${JSON.stringify(call.arguments)}?`);
      button(p, "Allow", { turn, answers: { [id]: { action: "accept" } } });
      button(p, "Refuse", { turn, answers: { [id]: { action: "decline" } } });
    }
    if (suspension.questions.length === 0) button(line("question", "This turn has not finished."), "Go on", { turn });
  } else if (type === "text" && log.lastElementChild?.className === "text") {
    log.lastElementChild.append(text);
  } else if (type !== "done") {
    line(type, text);
  }
}

/**
 * Keeps a second request from starting, and what is typed meanwhile from being lost.
 * @param {boolean} busy
 */
function setBusy(busy) {
  document.querySelectorAll("button").forEach((b) => (b.disabled = busy));
}

/**
 * Makes a request and shows its events as they come.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<void>}
 */
async function request(path, body) {
  setBusy(true);
  try {
    const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    if (!response.ok || !response.body) throw new Error(await response.text());
    log.querySelectorAll(".question").forEach((p) => p.remove()); // those still open come again
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const events = (rest + chunk.value).split("\n\n");
      rest = events.pop() ?? "";
      for (const event of events) show(JSON.parse(event.slice("data: ".length)));
    }
  } catch (error) {
    line("error", String(error));
  }
  setBusy(false);
}

document.getElementById("say")?.addEventListener("submit", (event) => {
  event.preventDefault();
  if (input.value.trim() === "") return;
  line("user", input.value);
  request("message", { text: input.value });
  input.value = "";
});
request("history");
