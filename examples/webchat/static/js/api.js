// Requests to the server.

/** @import {Failure, RunEvent} from "./types.js" */

/** The server sends at least a comment every 15 seconds, so longer silence is a dead connection. */
const SILENCE_MS = 40_000;

/** A Refusal is the server's own no. Any other error of a request is a broken connection. */
export class Refusal extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.message);
    this.details = failure.metadata;
  }
}

/**
 * @param {unknown} error
 * @returns {string} words for the person
 */
export function explain(error) {
  return error instanceof Refusal ? error.message : "The server cannot be reached.";
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
async function send(method, path, body, signal) {
  const response = await fetch(path, { method, signal, ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }) });
  if (response.ok) return response;
  if (response.status > 500) throw new Error(response.statusText); // a proxy has lost its server
  throw new Refusal({ message: (await response.text()).trim() });
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function request(method, path, body) {
  return (await send(method, path, body, method === "GET" ? AbortSignal.timeout(SILENCE_MS) : undefined)).json();
}

/**
 * Starts an AG-UI run, and yields its events.
 * @param {object} input
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<RunEvent>}
 */
export async function* run(input, signal) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = watch();
  try {
    const { body } = await send("POST", "agui", input, AbortSignal.any([signal, silence.signal]));
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let line = "";
    for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
      clearTimeout(timer);
      timer = watch();
      const lines = chunk.value.split("\n");
      lines[0] = line + lines[0];
      line = lines.pop() ?? "";
      for (const whole of lines) if (whole.startsWith("data: ")) yield JSON.parse(whole.slice("data: ".length));
    }
  } finally {
    clearTimeout(timer);
  }
}

/** @returns {string} an id for a thread, a run or a message */
export function newId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");
}
