// Serves what an MCP App asks for. Whatever acts in the person's name is put to them first.

import { request } from "./api.js";
import { showValue } from "./content.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { isObject, parseExact } from "./json.js";
import { showLink } from "./question-card.js";
import { toolName } from "./tool-card.js";

/** @import {Json} from "./types.js" */
/** @typedef {{[name: string]: Json | undefined}} Params */
/** @typedef {{say: (text: string) => Promise<void>, setContext: (name: string, text: string) => void}} Chat */
/** @typedef {{result?: Json, error?: {code: number, message: string}, question?: string}} Forwarded */

const MAX_REFUSALS = 3;

/** @type {Map<string, number>} how often in a row each tool's app was turned down */
const refusals = new Map();

/** An AppError goes to the app as a JSON-RPC error. */
export class AppError extends Error {
  /**
   * @param {string} message
   * @param {number} [code]
   */
  constructor(message, code = -32000) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} tool whose app asks
 * @param {Chat} chat
 * @param {string} method
 * @param {Params} params
 * @returns {Promise<Json>}
 */
export async function serveApp(tool, chat, method, params) {
  switch (method) {
    case "ping":
      return {};
    case "ui/request-display-mode":
      return { mode: "inline" };
    case "ui/open-link": {
      const url = URL.parse(String(params.url));
      if (url?.protocol !== "https:" && url?.protocol !== "http:") throw new AppError("Invalid URL");
      const link = showLink(url.href);
      let opened = false;
      link.onclick = () => {
        opened = true;
        link.closest("dialog")?.close();
      };
      return { isError: !(await consent(tool, () => ask("The app offers a link", [link]).then(() => opened))) };
    }
    case "ui/message": {
      const text = textOf(params.content);
      if (!text) throw new AppError("Invalid message format");
      if (!(await consent(tool, () => ask("Send the app's message as yours?", [showValue(text)], "Send")))) return { isError: true };
      await chat.say(text);
      return {};
    }
    case "ui/update-model-context":
      chat.setContext(`Context from ${tool}`, [textOf(params.content), JSON.stringify(params.structuredContent)].join("\n").trim());
      return {};
    default:
      return forward({ tool, method, params });
  }
}

/**
 * Asks the person, unless they have turned this app down so often that it could lock the page.
 * @param {string} tool
 * @param {() => Promise<boolean>} question
 * @returns {Promise<boolean>}
 */
async function consent(tool, question) {
  const agreed = (refusals.get(tool) ?? 0) < MAX_REFUSALS && (await question());
  refusals.set(tool, agreed ? 0 : (refusals.get(tool) ?? 0) + 1);
  return agreed;
}

/**
 * Passes a request to the app's server, and asks for approval where policy wants it.
 * @param {{tool: string, method: string, params: Params}} call
 * @returns {Promise<Json>}
 */
async function forward(call) {
  /** @type {Forwarded} */
  let reply = await request("POST", "apps", call);
  while (reply.question) {
    const question = /** @type {{tool: string, arguments: Json}} */ (parseExact(reply.question));
    const approved = await consent(call.tool, () => ask("Approve the app's call?", [el("p", {}, toolName(question.tool)), showValue(question.arguments)], "Approve"));
    reply = await request("POST", "apps", { ...call, answer: { question, approved } });
  }
  if (reply.error) throw new AppError(reply.error.message, reply.error.code);
  return reply.result ?? {};
}

/**
 * @param {Json | undefined} content one block of content, or a list of them
 * @returns {string}
 */
function textOf(content) {
  return (Array.isArray(content) ? content : [content]).flatMap((block) => (isObject(block) && typeof block.text === "string" ? block.text : [])).join("\n");
}
