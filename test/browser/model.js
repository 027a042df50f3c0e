// A scripted model behind the Chat Completions API.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const say = (text) => ({ text });
export const call = (tool, args = {}) => ({ tool, args: typeof args === "string" ? args : JSON.stringify(args) });

/**
 * Each request takes the next reply of the script. A reply has reasoning and text,
 * then waits for the promise `wait`, then has `more` text, a call, or an `error`.
 * With `status` it is an HTTP error.
 */
export async function startModel(t) {
  const model = { script: [], requests: [], open: 0 };
  const server = createServer(async (req, res) => {
    model.requests.push(await json(req));
    model.open++;
    res.on("close", () => model.open--);
    const reply = model.script.shift() ?? { status: 400, error: { message: "the script has ended" } };
    if (reply.status) {
      res.writeHead(reply.status, { "Content-Type": "application/json" }).end(JSON.stringify({ error: reply.error }));
      return;
    }
    res.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    const send = (data) => res.write(`data: ${JSON.stringify(data)}\n\n`);
    const delta = (d, finish) => send({ choices: [{ index: 0, delta: d, finish_reason: finish }] });
    if (reply.reasoning) delta({ reasoning_content: reply.reasoning });
    for (const word of reply.text?.split(/(?<= )/) ?? []) delta({ content: word });
    await reply.wait;
    if (reply.more) delta({ content: reply.more });
    if (reply.error) {
      send({ error: reply.error });
    } else {
      // Every call has the same id, as with some local models.
      if (reply.tool) delta({ tool_calls: [{ index: 0, id: "call_1", type: "function", function: { name: reply.tool, arguments: reply.args } }] });
      delta({}, reply.tool ? "tool_calls" : "stop");
      res.write("data: [DONE]\n\n");
    }
    res.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  model.url = `http://127.0.0.1:${server.address().port}/v1`;
  model.heard = () => JSON.stringify(model.requests.at(-1).messages);
  return model;
}
