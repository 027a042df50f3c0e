// One thread as the server has it: sends input, follows the turn, and reconnects.

import { Refusal, newId, request, run } from "./api.js";
import { Transcript } from "./transcript.js";

/** @import {Failure, Interrupt, Resume, RunEvent, UserMessage} from "./types.js" */

const MAX_PAUSE_MS = 4000;

/** A Thread sends the event "change" whenever any of its fields has changed. */
export class Thread extends EventTarget {
  transcript = new Transcript();
  /** @type {"loading" | "running" | "waiting" | "failed" | "stopped" | "idle"} */
  status = "loading";
  /** @type {Interrupt[]} */
  interrupts = [];
  /** @type {Failure | undefined} */
  failure;
  offline = false;

  /** @type {AbortController | undefined} the run that is being read */
  #stream;
  #closed = false;
  #pause = 0;
  #timer = 0;

  /** @param {string} id */
  constructor(id) {
    super();
    this.id = id;
  }

  /** Reads the thread again, unless a run is already bringing its news. */
  refresh() {
    if (this.#stream || this.#closed) return;
    this.#run({}).catch((error) => {
      if (!(error instanceof Refusal)) return;
      this.status = "failed";
      this.failure = { code: "unreadable", message: error.message };
      this.#changed();
    });
  }

  /** @param {UserMessage} message */
  send(message) {
    return this.#run({ messages: [message] });
  }

  /** @param {Resume[]} resume */
  answer(resume) {
    return this.#run({ resume });
  }

  retry() {
    return this.#run({ forwardedProps: { retry: true } });
  }

  async stop() {
    await request("POST", `threads/${encodeURIComponent(this.id)}/stop`);
    this.refresh();
  }

  /** Stops following. The turn goes on at the server. */
  close() {
    this.#closed = true;
    this.#stream?.abort();
  }

  /**
   * Starts a run. It resolves once the server has stored the input, and the
   * run is then read to its end.
   * @param {object} input
   * @returns {Promise<void>}
   */
  #run(input) {
    this.#stream?.abort();
    clearTimeout(this.#timer);
    const stream = (this.#stream = new AbortController());
    const events = run({ threadId: this.id, runId: newId(), messages: [], tools: [], context: [], ...input }, stream.signal);
    return new Promise((accepted, rejected) => {
      this.#read(events, accepted)
        .finally(() => this.#stream === stream && (this.#stream = undefined))
        .catch((error) => {
          rejected(error);
          if (stream.signal.aborted) return;
          if (!(error instanceof Refusal)) this.#reconnect();
          else if (Object.keys(input).length > 0) this.refresh(); // another tab may have moved on
        });
    });
  }

  /**
   * @param {AsyncIterable<RunEvent>} events
   * @param {() => void} accepted
   */
  async #read(events, accepted) {
    let begun = false;
    for await (const event of events) {
      if (event.type === "RUN_ERROR" && event.code === "unavailable") throw new Error(event.message); // it may pass, or another replica may do
      if (event.type === "RUN_ERROR" && !begun) throw new Refusal(event);
      this.transcript.apply(event);
      if (event.type === "MESSAGES_SNAPSHOT") {
        begun = true;
        this.offline = false;
        this.#pause = 0;
        if (event.metadata?.running) this.status = "running";
        accepted();
      } else if (event.type === "RUN_ERROR") {
        return this.#end("failed", [], event);
      } else if (event.type === "RUN_FINISHED") {
        const { type, interrupts } = event.outcome;
        return this.#end(interrupts ? "waiting" : type === "cancelled" ? "stopped" : "idle", interrupts ?? []);
      }
      if (begun) this.#changed();
    }
    throw new Error("the stream ended before the run");
  }

  /**
   * @param {Thread["status"]} status
   * @param {Interrupt[]} interrupts
   * @param {Failure} [failure]
   */
  #end(status, interrupts, failure) {
    Object.assign(this, { status, interrupts, failure });
    this.#changed();
  }

  #reconnect() {
    this.offline = true;
    this.#pause = Math.min(2 * this.#pause + 250, MAX_PAUSE_MS);
    this.#timer = setTimeout(() => this.refresh(), this.#pause);
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
