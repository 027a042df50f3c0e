// Starts what a test needs on loopback: a model, MCP servers, and replicas of the webchat.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startModel } from "./model.js";

export const PATIENCE_MS = 60_000;

const bin = join(import.meta.dirname, "../../.cache/browser");

/** Starts a program that run.sh has built, and waits until it prints its address. */
async function startProgram(t, name, args) {
  const child = spawn(join(bin, name), args, { env: { PATH: process.env.PATH, OPENAI_API_KEY: "test-key" } });
  const exited = once(child, "exit");
  const stop = (signal) => (child.kill(signal), exited);
  t.after(() => stop("SIGTERM"));
  let output = "";
  const url = await new Promise((resolve, reject) => {
    for (const pipe of [child.stdout, child.stderr]) {
      pipe.on("data", (data) => {
        if (process.env.VERBOSE) process.stderr.write(data);
        const found = /http:\/\/[\d.:]+(?=\n)/.exec((output += data));
        if (found) resolve(found[0]);
      });
    }
    exited.then(() => reject(new Error(`${name} ended: ${output}`)), reject);
  });
  return { url, kill: () => stop("SIGKILL") };
}

/** The config of a published server, which is installed beside these tests. */
export function published(name, ...args) {
  return { command: process.execPath, args: [join(import.meta.dirname, "node_modules/@modelcontextprotocol", name, "dist/index.js"), ...args] };
}

/** `servers` makes the config's servers from the desk's address. `flags` go to each replica. */
export async function startStack(t, { servers = (desk) => ({ desk: { url: `${desk}/desk` } }), flags = [] } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "webchat-"));
  process.on("exit", () => rmSync(dir, { recursive: true }));
  const [model, { url: desk }] = await Promise.all([startModel(t), startProgram(t, "desk", [])]);
  const config = join(dir, "mcp.json");
  writeFileSync(config, JSON.stringify({ mcpServers: servers(desk), policy: { approve: ["desk:transfer"] } }));
  const startReplica = () => startProgram(t, "webchat",
    ["-addr", "127.0.0.1:0", "-store", join(dir, "store"), "-config", config, "-model", "scripted", "-base-url", model.url, ...flags]);
  const replica = await startReplica();
  return { model, desk, dir, replica, url: replica.url, startReplica, atDesk: async (path) => (await fetch(desk + path)).text() };
}

/** A load balancer that sends connections to `target`, and drops them while that is unset. */
export async function startProxy(t, target) {
  const sockets = new Set();
  const server = createServer((client) => {
    if (!target) return client.destroy();
    const upstream = connect(new URL(target).port, "127.0.0.1");
    for (const [from, to] of [[client, upstream], [upstream, client]]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const route = (next) => {
    target = next;
    for (const socket of sockets) socket.destroy();
  };
  t.after(() => (route(), server.close()));
  return { url: `http://127.0.0.1:${server.address().port}`, route };
}

export async function until(condition) {
  for (const end = Date.now() + PATIENCE_MS; !(await condition()); await sleep(50)) {
    if (Date.now() > end) throw new Error(`never true: ${condition}`);
  }
}
